//! Orders. Each says what it would do, and is given only once that is confirmed.

use actix_web::web;
use maud::{Markup, html};
use serde::Deserialize;
use tidemark_actors::Declined;
use tidemark_engine::orders::Command;
use tidemark_events::GroupName;
use tidemark_events::Quantity;
use tidemark_query::overview::Overview;
use tidemark_query::words::orders::Given;
use tidemark_query::words::orders::check_length;
use tidemark_query::words::servers_by_name;

use super::field::Field;
use super::visitor::Visitor;
use super::{Answer, frame, labels, see};
use crate::http::Shared;
use crate::times::span;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Typed {
    order: String,
    size: String,
    length: String,
    server: String,
    /// The terms that were shown, as JSON. If they no longer hold, it asks again.
    confirmed: Option<String>,
}

/// The field at fault, and why.
type Fault = (&'static str, String);

impl Typed {
    fn command(&self) -> Result<Command, Fault> {
        let (length, server) = (
            || {
                span(&self.length)
                    .and_then(check_length)
                    .map_err(|why| ("length", why))
            },
            self.server.clone(),
        );
        Ok(match &*self.order {
            "scale" => {
                let size = self
                    .size
                    .trim()
                    .parse()
                    .map_err(|_| ("size", "use a whole number".to_owned()))?;
                Command::Scale {
                    size,
                    hold: length()?,
                }
            }
            "scale-end" => Command::EndHold,
            "freeze" => Command::Freeze { length: length()? },
            "freeze-end" => Command::EndFreeze,
            "server-on" | "server-off" => Command::Maintenance {
                server,
                on: self.order == "server-on",
            },
            "server-replace" => Command::Replace {
                surge: Quantity::ONE,
                server: Some(server),
            },
            "replace" => Command::Replace {
                surge: Quantity::ONE,
                server: None,
            },
            "replace-end" => Command::EndReplace,
            "adopt" => Command::Adopt,
            "retire" | "retire-keep" => Command::Retire {
                keep: self.order == "retire-keep",
            },
            _ => return Err(("", "there is no such order".into())),
        })
    }

    fn fault(&self, declined: &Declined) -> Fault {
        let is_the_size = self.order == "scale" && matches!(declined, Declined::Invalid(_));
        (if is_the_size { "size" } else { "" }, declined.to_string())
    }
}

pub async fn show(visitor: Visitor, admin: Shared, name: web::Path<GroupName>) -> Answer {
    visitor.as_operator()?;
    let overview = admin.overview(&name)?;
    Ok(frame::group_page(
        visitor,
        &overview,
        "Orders",
        forms(&overview, &Typed::default(), None),
    ))
}

pub async fn submit(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    typed: web::Form<Typed>,
) -> Answer {
    let (by, overview) = (visitor.as_operator()?, admin.overview(&name)?);
    let outcome = async {
        let command = typed.command()?;
        let confirmed = typed
            .confirmed
            .as_deref()
            .and_then(|it| serde_json::from_str(it).ok());
        if confirmed.is_some() {
            match admin
                .commands
                .order(&name, command.clone(), confirmed, by.clone())
                .await
            {
                Ok(_) => return Ok::<_, Fault>(None),
                // Weighing it again says why, or gives the new terms.
                Err(Declined::NotNow(_)) => {}
                Err(declined) => return Err(typed.fault(&declined)),
            }
        }
        let weighed = admin.commands.weigh(&name, &command, by).await;
        weighed.map(Some).map_err(|it| typed.fault(&it))
    };
    let body = match outcome.await {
        Ok(None) => return Ok(see(&format!("/groups/{}", overview.name)).finish()),
        Ok(Some(weighed)) if weighed.events.is_empty() => {
            forms(&overview, &typed, Some(("", weighed.effect)))
        }
        Ok(Some(weighed)) => confirmation(&typed, &weighed),
        Err(fault) => forms(&overview, &typed, Some(fault)),
    };
    Ok(frame::group_page(visitor, &overview, "Orders", body))
}

fn confirmation(typed: &Typed, weighed: &Given) -> Markup {
    let deletes = &weighed.terms.deletes;
    let terms = serde_json::to_string(&weighed.terms).unwrap_or_default();
    let kept = [
        ("order", &typed.order),
        ("size", &typed.size),
        ("length", &typed.length),
        ("server", &typed.server),
        ("confirmed", &terms),
    ];
    html! {
        form.card method="post" {
            h2 { "Give this order?" }
            p.lead { "Its effect: " (weighed.effect) "." }
            @if !deletes.is_empty() { p.problem { "This deletes " (servers_by_name(deletes)) "." } }
            @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
            p.buttons { button.primary.danger[!deletes.is_empty()] { "Confirm" } a href="orders" { "Cancel" } }
        }
    }
}

fn forms(group: &Overview, typed: &Typed, fault: Option<Fault>) -> Markup {
    let is_its = |card: &str| typed.order.split('-').next() == Some(card);
    let problem = |card, field: &str| {
        fault
            .clone()
            .filter(|it| is_its(card) && it.0 == field)
            .map(|it| it.1)
    };
    let field = |card, name, label, usual: &str, typed: &str, choices: &[&str]| {
        let value = if is_its(card) { typed } else { usual };
        html! { (Field { id: &format!("{card}-{name}"), name, label, value, choices, problem: problem(card, name), ..Field::default() }) }
    };
    let card = |card, title: &str, about: &str, fields: Markup, buttons: &[(&str, &str)]| {
        html! {
            form.card method="post" {
                h2 { (title) }
                p.detail { (about) }
                div.fields { (fields) }
                @if let Some(why) = problem(card, "") { p.problem role="alert" { (labels::prose(&why)) } }
                p.buttons { @for (order, label) in buttons { button name="order" value=(order) { (label) } } }
            }
        }
    };
    let scale = html! { (field("scale", "size", "Size", &group.size.to_string(), &typed.size, &[])) (field("scale", "length", "Hold for", "15m", &typed.length, &[])) };
    let servers: Vec<&str> = group.servers.iter().map(|server| &*server.name).collect();
    let of_server = [
        ("server-on", "Start maintenance"),
        ("server-off", "End maintenance"),
        ("server-replace", "Replace"),
    ];
    html! {
        div #notices data-live { (labels::notices(group)) }
        div.columns {
            (card("scale", "Scale", "Sets the size now, and holds it as the floor.", scale, &[("scale", "Scale"), ("scale-end", "End the hold")]))
            (card("freeze", "Freeze", "For a deploy: nothing is removed or healed.", field("freeze", "length", "For", "20m", &typed.length, &[]), &[("freeze", "Freeze"), ("freeze-end", "End the freeze")]))
            @if !servers.is_empty() {
                (card("server", "One server", "A server in maintenance is neither removed nor healed.", field("server", "server", "Server", "", &typed.server, &servers), &of_server))
            }
            (card("replace", "New image", "Renews the outdated servers, one at a time.", html! {}, &[("replace", "Replace outdated servers"), ("replace-end", "Stop")]))
            (card("adopt", "Adopt", "Takes over servers that carry the group's label but are not in the log.", html! {}, &[("adopt", "Adopt")]))
            (card("retire", "Retire", "Gives up the managed servers, and ends in observe mode.", html! {}, &[("retire-keep", "Keep them as my own"), ("retire", "Delete them")]))
        }
    }
}
