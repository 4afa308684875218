//! Orders and changes of settings.

use fastrand::Rng;
use serde_json::json;
use tidemark_engine::orders::Command;
use tidemark_events::{Channel, Keys, Quantity, Requester, Span};
use tidemark_settings::change::Request;

use super::FaultKind;
use crate::storm::Storm;
use crate::world::{self, Place, pick};

/// What the operator does once a fault is over.
pub enum Chore {
    Adopt,
    Reset,
    /// The group goes back into the file.
    PutBack(Keys),
}

impl Storm {
    pub(super) fn operate(&mut self, kind: FaultKind, place: &Place) -> Option<()> {
        if kind == FaultKind::Order {
            let server = self.victim(place)?.name;
            let command = command(&mut self.random, place, server);
            return self.order(place, command);
        }
        let request = Request::Patch(patch(&mut self.random, place));
        self.set(place, request, "storm")
    }

    /// `None` if it has to be tried again.
    pub fn do_chore(&mut self, place: &Place, chore: &Chore) -> Option<()> {
        self.rehearsal.daemon()?;
        match chore {
            Chore::Adopt => _ = self.order(place, Command::Adopt),
            Chore::Reset => _ = self.set(place, Request::Reset, "storm"),
            Chore::PutBack(keys) => self.reload_with(place, Some(keys.clone()))?,
        }
        Some(())
    }

    pub fn set(&mut self, place: &Place, request: Request, who: &str) -> Option<()> {
        let (group, by) = (place.site.name.as_str().into(), requester(who));
        let outcome = self
            .rehearsal
            .with_commands(async |commands| commands.change(&group, request, by, None).await)?;
        if let Err(declined) = &outcome {
            self.note(format!("a change of {group} was declined: {declined:?}"));
        }
        outcome.ok()
    }

    pub(super) fn order(&self, place: &Place, command: Command) -> Option<()> {
        let (group, by) = (place.site.name.as_str().into(), requester("storm"));
        self.rehearsal
            .with_commands(async |commands| commands.order(&group, command, None, by).await)?
            .ok()
            .map(drop)
    }
}

fn requester(who: &str) -> Requester {
    Requester {
        who: who.into(),
        via: Channel::Api,
        token: None,
    }
}

fn patch(random: &mut Rng, place: &Place) -> Keys {
    let patches = [
        json!({ "mode": pick(random, &["live", "live", "paused", "observe"]) }),
        json!({ "mode": "live" }),
        json!({ "min": if place.is_worker { random.u32(0..=4) / 3 } else { place.ballast + random.u32(1..=4) } }),
        json!({ "max": place.ballast + random.u32(4..=8) }),
        json!({ "template": { "image_selector": pick(random, &["app=shop", "app=shop", "app=none"]) } }),
        world::policy(random, place),
    ];
    pick(random, &patches).into()
}

fn command(random: &mut Rng, place: &Place, server: String) -> Command {
    let length = Span::minutes(random.u32(1..40));
    match random.u8(..18) {
        0..=2 => Command::Scale {
            size: place.ballast + random.u32(1..=8),
            hold: length,
        },
        3 => Command::EndHold,
        4 | 5 => Command::Maintenance {
            server,
            on: random.bool(),
        },
        6 | 7 => Command::Freeze { length },
        8 => Command::EndFreeze,
        9 | 10 => Command::Replace {
            watch: None,
            surge: pick(
                random,
                &[Quantity::ONE, Quantity::Servers(3), Quantity::Percent(50)],
            ),
            server: random.bool().then_some(server),
        },
        11 | 12 => Command::Adopt,
        13 => Command::EndReplace,
        14 | 15 => Command::Drill { attach: false },
        16 => Command::EndDrill,
        _ => Command::Retire {
            keep: random.bool(),
        },
    }
}
