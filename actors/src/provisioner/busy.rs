//! Asks a leaving server for its work, so that no job is cut off.

use tidemark_engine::Group;
use tidemark_engine::server::busy::{self, IfBusy};
use tidemark_engine::server::drill;
use tidemark_events::{AddCause, BusyReading, Event, Time};

use super::job::{Halt, Job};
use crate::busy::Question;

impl Job {
    /// Its paid hour is nearly over.
    pub(super) async fn ask_busy(&self) -> Result<Event, Halt> {
        self.spare_if_busy().await?;
        self.ensure_due()?;
        Ok(Event::ServerFoundIdle {
            server: self.server.clone(),
        })
    }

    pub(super) async fn note_job_cut_off(&self) -> Result<(), Halt> {
        let minute = self.environment.clock.now().minute();
        if self.look(|group, member| Some(busy::may_have_work(&group.servers, member, minute)))? {
            let server = self.server.clone();
            self.handle
                .record(Event::DrainWindowRanOut { server })
                .await?;
        }
        Ok(())
    }

    /// Ends the step if the server is to be kept or waited for.
    pub(super) async fn spare_if_busy(&self) -> Result<(), Halt> {
        let question = self.look(|group, member| {
            let is_asked = busy::gets_a_last_question(&group.servers, member, self.views.now());
            Some(Question::new(group, member.info().into_iter()).filter(|_| is_asked))
        })?;
        let Some(question) = question else {
            return Ok(());
        };
        let servers = question.ask(&self.environment).await;
        let is_idle = servers.iter().all(BusyReading::is_idle);

        let server = self.server.clone();
        let outcome = move |group: &Group, now: Time| {
            let if_busy = group
                .member(&server)
                .and_then(|it| busy::if_busy(&group.servers, it, now));
            let mut events = vec![Event::BusyRead {
                minute: now.minute(),
                servers,
            }];
            if !is_idle && if_busy == Some(IfBusy::Keep) {
                events.push(Event::ServerTakenBack {
                    server,
                    cause: AddCause::Work,
                });
            }
            Ok::<_, Halt>(events)
        };
        self.handle.propose(outcome).await??;
        if is_idle
            || self.look(|group, member| Some(drill::never_got_ready(&group.servers, member)))?
        {
            return Ok(());
        }
        Err(Halt::NotNow)
    }
}
