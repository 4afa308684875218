//! The orders' forms, and a confirmation.

use maud::{Markup, html};
use tidemark_events::Problem;
use tidemark_query::overview::Overview;
use tidemark_query::words::servers_by_name;

use super::Plan;
use super::typed::Typed;
use crate::http::auth::role_for;
use crate::http::dashboard::field::Field;
use crate::http::dashboard::prose::prose;
use crate::http::dashboard::visitor::Visitor;
use crate::http::dashboard::{changes, query, troubles};

pub(super) fn confirmation(
    group: &Overview,
    typed: &Typed,
    Plan { change, order }: &Plan,
    ticket: &str,
    is_again: bool,
) -> Markup {
    let deletes = &order.terms.deletes;
    let terms = serde_json::to_string(&order.terms).unwrap_or_default();
    let saves = change.as_ref().map(changes::terms).unwrap_or_default();
    let kept = typed.fields().chain([
        ("confirmed", &*terms),
        ("saves", &*saves),
        ("ticket", ticket),
    ]);
    html! { form.card #confirmation method="post" {
        h2 { "Give this order?" }
        @if is_again { p.callout.warn role="alert" { "The group has changed, so the order was not given. This is its plan now." } }
        @if let Some(change) = change {
            p.lead { "New servers get the image " b { (typed.image.trim()) } " from now on. This saves:" }
            (changes::list(change))
        }
        p.lead { "Its effect: " (prose(&order.effect, &group.name)) "." }
        @if !deletes.is_empty() { p.callout.bad { "This deletes " (servers_by_name(deletes)) "." } }
        @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
        p.buttons {
            button.primary.danger[!deletes.is_empty()] { "Confirm" }
            a href={ "orders?" (query(typed.fields())) "&edit=true" } { "Cancel" }
        }
    } }
}

/// One order's form. It keeps what was typed if it is the one that was sent.
struct Card<'a> {
    id: &'static str,
    typed: &'a Typed,
    problems: &'a [Problem],
    visitor: &'a Visitor,
}

impl Card<'_> {
    fn was_sent(&self) -> bool {
        self.typed.order.split('-').next() == Some(self.id)
    }

    fn problem(&self, field: &str) -> Option<String> {
        let messages = self
            .problems
            .iter()
            .filter(|it| self.was_sent() && it.field == field);
        messages
            .map(|it| it.message.clone())
            .reduce(|one, other| format!("{one}; {other}"))
    }

    fn field(&self, name: &str, label: &str, usual: &str, choices: &[&str]) -> Markup {
        let typed = self
            .typed
            .fields()
            .find(|it| it.0 == name)
            .unwrap_or_default()
            .1;
        let value = if self.was_sent() { typed } else { usual };
        let id = Some(format!("{}-{name}", self.id));
        html! { (Field { id, name, label, value, choices, problem: self.problem(name), ..Field::default() }) }
    }

    fn form(&self, title: &str, about: &str, fields: Markup, buttons: &[(&str, &str)]) -> Markup {
        if !self.visitor.may(role_for(self.id)) {
            return html! {};
        }
        html! { form.card id=(self.id) {
            h2 { (title) }
            p.detail { (about) }
            div.fields { (fields) }
            @if let Some(why) = self.problem("") { p.problem role="alert" tabindex="-1" { (prose(&why, "")) } }
            p.buttons { @for (order, label) in buttons { button name="order" value=(order) { (label) } } }
        } }
    }
}

pub(super) fn forms(
    group: &Overview,
    typed: &Typed,
    problems: &[Problem],
    visitor: &Visitor,
    is_file_only: bool,
) -> Markup {
    let [scale, freeze, deploy, server, replace, adopt, retire] = [
        "scale", "freeze", "deploy", "server", "replace", "adopt", "retire",
    ]
    .map(|id| Card {
        id,
        typed,
        problems,
        visitor,
    });
    let servers: Vec<&str> = group.servers.iter().map(|server| &*server.name).collect();
    let scale_fields = html! {
        (scale.field("size", "Size", &group.size.to_string(), &[]))
        (scale.field("length", "Hold for", "15m", &[]))
    };
    let replace_fields = html! {
        // Never filled in beforehand, or a page that stays open would bring an old image back.
        @if !is_file_only { (replace.field("image", "Another image", "", &[])) }
        (replace.field("surge", "At a time", "1", &[]))
    };
    let deploy_fields = html! {
        (deploy.field("release", "Release", "", &[]))
        @if !is_file_only { (deploy.field("image", "Its image", "", &[])) }
        (deploy.field("surge", "At a time", "1", &[]))
        (deploy.field("watch", "Watch for", "10m", &[]))
    };
    let of_server = [
        ("server-on", "Start maintenance"),
        ("server-off", "End maintenance"),
        ("server-replace", "Replace"),
    ];
    html! {
        div #notices data-live { (troubles::of_group(group, true)) (troubles::notices(group)) }
        @for it in problems.iter().filter(|it| it.field == "order") { p.problem role="alert" { (it.message) } }
        div.columns {
            (scale.form("Scale", "Sets the size now, and holds it as the floor.", scale_fields, &[("scale", "Scale"), ("scale-end", "End the hold")]))
            (freeze.form("Freeze", "For a deploy: nothing is removed or healed.", freeze.field("length", "For", "20m", &[]), &[("freeze", "Freeze"), ("freeze-end", "End the freeze")]))
            (deploy.form("Deploy", "Rolls a release out, to one server first, and turns back if it fails.", deploy_fields, &[("deploy", "Deploy"), ("deploy-end", "Stop the rollout")]))
            (replace.form("Replace", "Replaces the outdated servers. Name an image to roll it out, or leave that empty for the template's.", replace_fields, &[("replace", "Replace outdated servers"), ("replace-end", "Stop")]))
            @if !servers.is_empty() {
                (server.form("One server", "A server in maintenance is neither removed nor healed.", server.field("server", "Server", "", &servers), &of_server))
            }
            (adopt.form("Adopt", "Takes over servers that carry the group's label but are not in the log.", html! {}, &[("adopt", "Adopt")]))
            (retire.form("Retire", "Gives up the managed servers, and ends in observe mode.", html! {}, &[("retire-keep", "Keep them as my own"), ("retire", "Delete them")]))
        }
    }
}
