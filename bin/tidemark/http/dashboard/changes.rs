//! The keys that a change of settings writes. Whatever saves one shows these first.

use maud::{Markup, html};
use serde_json::json;
use tidemark_query::effect::Effect;

pub fn list(effect: &Effect) -> Markup {
    let mut changes = effect.changes.iter();
    let drops_the_selector =
        changes.any(|it| it.key == "template.image_selector" && it.new.is_null());
    html! {
        ul.reasons #changes { @for change in &effect.changes { li { (change.sentence()) } } }
        @if !effect.also.is_empty() {
            p.detail { "With that:" }
            ul.reasons #also { @for change in &effect.also { li { (change.sentence()) } } }
        }
        @if drops_the_selector {
            p.callout.warn { "The " code { "image_selector" } " is removed, so new servers no longer follow the newest snapshot." }
        }
    }
}

/// What the user agrees to. It is saved only if this is still the same.
pub fn terms(effect: &Effect) -> String {
    json!([effect.changes, effect.also, effect.removes]).to_string()
}
