//! Orders and changes of settings.

use fastrand::Rng;
use serde_json::json;
use tidemark_engine::orders::Command;
use tidemark_events::{Channel, Keys, Requester, Span};
use tidemark_settings::change::Request;

use super::FaultKind;
use crate::storm::Storm;
use crate::world::{self, Place, pick};

impl Storm {
    pub(super) fn operate(&mut self, kind: FaultKind, place: &Place) -> Option<()> {
        let (group, by) = (
            place.site.name.as_str().into(),
            Requester {
                who: "storm".into(),
                via: Channel::Api,
            },
        );
        let server = self.victim(place)?.name;
        let random = &mut self.random;
        match kind {
            FaultKind::Order => {
                let command = command(random, place, server);
                self.rehearsal
                    .with_commands(async |commands| {
                        commands.order(&group, command, None, by).await
                    })?
                    .ok()
                    .map(drop)
            }
            FaultKind::Reload => {
                self.rehearsal
                    .plan
                    .groups
                    .get_mut(&group)?
                    .0
                    .insert("max".into(), json!(place.ballast + random.u32(4..=8)));
                self.rehearsal.reload()?.ok()
            }
            _ => {
                let request = Request::Patch(patch(random, place));
                self.rehearsal
                    .with_commands(async |commands| {
                        commands.change(&group, request, by, None).await
                    })?
                    .ok()
            }
        }
    }
}

fn patch(random: &mut Rng, place: &Place) -> Keys {
    let patches = [
        json!({ "mode": pick(random, &["live", "live", "paused", "observe"]) }),
        json!({ "mode": "live" }),
        json!({ "min": place.ballast + random.u32(1..=4) }),
        json!({ "max": place.ballast + random.u32(4..=8) }),
        json!({ "template": { "image_selector": pick(random, &["app=shop", "app=shop", "app=none"]) } }),
        world::policy(random, place),
    ];
    pick(random, &patches).into()
}

fn command(random: &mut Rng, place: &Place, server: String) -> Command {
    let length = Span::minutes(random.u32(1..40));
    match random.u8(..14) {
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
            server: random.bool().then_some(server),
        },
        11 | 12 => Command::Adopt,
        _ => Command::Retire {
            keep: random.bool(),
        },
    }
}
