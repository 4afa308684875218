//! Everything that a storm can do.

mod api;
mod file;
mod lasting;
mod meddling;
mod operator;
mod process;
mod releases;
mod standby;
mod strain;

use chrono::TimeDelta;
use strum::{IntoStaticStr, VariantArray};
use tidemark_sim::cloud::ServerRecord;

use crate::storm::Storm;
use crate::world::{Place, pick};

pub(super) use api::{ERRORS, KNOWN};
pub(super) use meddling::Mend;
pub(super) use operator::Chore;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum FaultKind {
    ApiError,
    LostAnswer,
    SlowAnswer,
    GarbledAnswer,
    BadReadings,
    BadQueries,
    Known,
    Rival,
    Quota,
    NewImage,
    SickServer,
    SharedOutage,
    PowerOff,
    Deletion,
    Protection,
    Relabelling,
    Copy,
    OwnServerJoins,
    TargetRemoved,
    BalancerReplaced,
    LateMetrics,
    RevisedMetrics,
    NoStock,
    FailingLocation,
    BrokenSnapshot,
    LargeSnapshot,
    LockedDelete,
    DeletedStillListed,
    ReadyAnswers400,
    TargetsPutBack,
    Overload,
    SlowSelectors,
    BadHook,
    FirewallDetached,
    BadBusyAnswer,
    FailingSnapshot,
    MostServersSick,
    OtherWork,
    FullMemory,
    RunnersExitEarly,
    ReadsFailInTurn,
    LostCreateAndClone,
    DateStep,
    Crash,
    CrashAtCall,
    CrashAtCommit,
    FailingDisk,
    ClockJump,
    ClockJumpWhileDown,
    NoDate,
    Freeze,
    FreezeBeforeWrite,
    CutOff,
    DatabaseAway,
    Settings,
    Reload,
    FailedReload,
    FileConflict,
    OutOfTheFile,
    Order,
    Release,
    BadRoute,
    ProxyRestart,
}

impl Storm {
    pub(super) fn strike(&mut self, kind: FaultKind, place: &Place) -> Option<()> {
        let length =
            TimeDelta::seconds(self.random.i64(10..=60) * pick(&mut self.random, &[1, 5, 20, 40]));
        let name = match kind {
            FaultKind::ApiError
            | FaultKind::LostAnswer
            | FaultKind::SlowAnswer
            | FaultKind::GarbledAnswer
            | FaultKind::BadReadings => {
                self.spoil_calls(kind, place, length);
                None
            }
            FaultKind::Freeze
            | FaultKind::FreezeBeforeWrite
            | FaultKind::CutOff
            | FaultKind::DatabaseAway => self.hit_the_pair(kind, length).map(|()| None)?,
            FaultKind::Known => Some(self.start_known_fault(place, length).to_string()),
            FaultKind::Crash
            | FaultKind::CrashAtCall
            | FaultKind::CrashAtCommit
            | FaultKind::FailingDisk
            | FaultKind::ClockJump
            | FaultKind::ClockJumpWhileDown
            | FaultKind::NoDate => {
                self.hit_the_process(kind, length);
                None
            }
            FaultKind::LateMetrics
            | FaultKind::RevisedMetrics
            | FaultKind::NoStock
            | FaultKind::FailingLocation
            | FaultKind::BrokenSnapshot
            | FaultKind::LargeSnapshot
            | FaultKind::LockedDelete
            | FaultKind::DeletedStillListed
            | FaultKind::ReadyAnswers400
            | FaultKind::TargetsPutBack
            | FaultKind::SlowSelectors
            | FaultKind::BadHook
            | FaultKind::FailingSnapshot
            | FaultKind::RunnersExitEarly
            | FaultKind::ReadsFailInTurn
            | FaultKind::LostCreateAndClone
            | FaultKind::DateStep
            | FaultKind::Overload => self.start_lasting_fault(kind, place).map(|()| None)?,
            FaultKind::MostServersSick | FaultKind::OtherWork | FaultKind::FullMemory => {
                self.strain(kind, place).map(|()| None)?
            }
            FaultKind::Reload
            | FaultKind::FailedReload
            | FaultKind::FileConflict
            | FaultKind::OutOfTheFile => self.edit_file(kind, place, length).map(|()| None)?,
            FaultKind::Release => self.release(place).map(|()| None)?,
            FaultKind::BadRoute | FaultKind::ProxyRestart => {
                self.hit_the_proxy(kind, place, length).map(|()| None)?
            }
            FaultKind::Settings | FaultKind::Order => self.operate(kind, place).map(|()| None)?,
            _ => self.meddle(kind, place, length).map(|()| None)?,
        };
        [Some(<&str>::from(kind).to_owned()), name]
            .into_iter()
            .flatten()
            .for_each(|it| self.coverage.note("fault", it));
        Some(())
    }

    /// A server of the place, more often a new one.
    fn victim(&mut self, place: &Place) -> Option<ServerRecord> {
        let cloud = self.cloud(place);
        let cloud = cloud.lock();
        let all: Vec<_> = cloud
            .living_servers()
            .into_iter()
            .filter(|it| it.name.starts_with(&place.site.name))
            .collect();
        let index = self
            .random
            .usize(..all.len().max(1))
            .max(self.random.usize(..all.len().max(1)));
        all.get(index).copied().cloned()
    }
}
