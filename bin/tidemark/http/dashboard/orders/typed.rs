//! An order as its form has it.

use serde::Deserialize;
use serde_json::{Value, json};
use tidemark_engine::orders::{Command, USUAL_HOLD, USUAL_WATCH};
use tidemark_events::{Problem, Quantity, Span};
use tidemark_query::overview::Overview;
use tidemark_query::words::orders::check_length;
use tidemark_settings::change::Request;

use crate::config::Role;
use crate::config::assignment::value_of;
use crate::http::auth::role_for;
use crate::times::span;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Typed {
    pub order: String,
    pub size: String,
    pub length: String,
    pub server: String,
    pub surge: String,
    pub image: String,
    pub release: String,
    pub watch: String,
    /// Back at the forms, from a confirmation.
    pub edit: bool,
    /// The terms that were shown, as JSON. If they no longer hold, it asks again.
    pub confirmed: Option<String>,
    /// The change of settings that was shown, if there was one. If it is another now, it asks again.
    pub saves: String,
    /// Of the confirmation, which gives its order once.
    pub ticket: String,
}

impl Typed {
    /// What the user filled in.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("order", &self.order),
            ("size", &self.size),
            ("length", &self.length),
            ("server", &self.server),
            ("surge", &self.surge),
            ("image", &self.image),
            ("release", &self.release),
            ("watch", &self.watch),
        ];
        all.into_iter()
            .filter(|it| !it.1.is_empty())
            .map(|(name, value)| (name, value.as_str()))
    }

    /// A wrong field is noted and gets a usual value, so that the others can still be tested.
    pub fn command(&self, group: &Overview, problems: &mut Vec<Problem>) -> Option<Command> {
        let server = self.server.clone();
        Some(match &*self.order {
            "scale" => Command::Scale {
                size: self.size(group, problems),
                hold: self.length(problems),
            },
            "scale-end" => Command::EndHold,
            "freeze" => Command::Freeze {
                length: self.length(problems),
            },
            "freeze-end" => Command::EndFreeze,
            "server-on" | "server-off" => Command::Maintenance {
                server,
                on: self.order == "server-on",
            },
            "server-replace" => Command::Replace {
                watch: None,
                surge: Quantity::ONE,
                server: Some(server),
            },
            "replace" => Command::Replace {
                watch: None,
                surge: self.surge(problems),
                server: None,
            },
            "deploy" => Command::Deploy {
                release: self.release.trim().into(),
                image: Some(self.image.trim().to_owned()).filter(|it| !it.is_empty()),
                surge: self.surge(problems),
                watch: self.watch(problems),
            },
            "replace-end" | "deploy-end" => Command::EndReplace,
            "adopt" => Command::Adopt,
            "retire" | "retire-keep" => Command::Retire {
                keep: self.order == "retire-keep",
            },
            _ => return None,
        })
    }

    /// The change of settings that goes before a renewal.
    pub fn new_image(&self, group: &Overview) -> Option<Request> {
        let image = self.image.trim();
        let is_new = self.order == "replace" && !image.is_empty() && image != image_of(group);
        is_new.then(|| Request::Patch(json!({ "template": { "image": image } }).into()))
    }

    fn size(&self, group: &Overview, problems: &mut Vec<Problem>) -> u32 {
        self.size.trim().parse().unwrap_or_else(|_| {
            problems.push(Problem::new(
                "size",
                format!("use a whole number, up to {}", group.max),
            ));
            group.floor.min(group.max)
        })
    }

    fn length(&self, problems: &mut Vec<Problem>) -> Span {
        span(&self.length)
            .and_then(check_length)
            .unwrap_or_else(|why| {
                problems.push(Problem::new("length", why));
                USUAL_HOLD
            })
    }

    fn watch(&self, problems: &mut Vec<Problem>) -> Span {
        span(&self.watch).unwrap_or_else(|why| {
            problems.push(Problem::new("watch", why));
            USUAL_WATCH
        })
    }

    /// What its order needs. The forms alone are shown to whoever may give any.
    pub fn role(&self) -> Role {
        if self.order.is_empty() {
            Role::Deploy
        } else {
            role_for(&self.order)
        }
    }

    fn surge(&self, problems: &mut Vec<Problem>) -> Quantity {
        if self.surge.trim().is_empty() {
            return Quantity::ONE;
        }
        Quantity::from_json(&value_of(&self.surge)).unwrap_or_else(|| {
            problems.push(Problem::new("surge", format!("use {}", Quantity::VALID)));
            Quantity::ONE
        })
    }
}

/// Empty where the template has a selector in its place.
fn image_of(group: &Overview) -> String {
    match group.settings.get("template").map(|it| &it["image"]) {
        Some(Value::String(name)) => name.clone(),
        Some(Value::Number(id)) => id.to_string(),
        _ => String::new(),
    }
}
