//! Orders. Each shows its plan, and is given only once that is confirmed.

mod typed;
mod view;

use actix_web::{HttpRequest, web};
use tidemark_actors::Declined;
use tidemark_engine::orders::{Command, Terms};
use tidemark_events::{GroupName, Problem, Requester};
use tidemark_query::effect::Effect;
use tidemark_query::overview::Overview;
use tidemark_query::words::orders::Given;

use super::frame::{self, Tab};
use super::visitor::{Failure, Visitor, operator};
use super::{Answer, changes, query, see};
use crate::http::Shared;
use crate::random::random_hex;
use typed::Typed;

const TICKETS_KEPT: usize = 1000;

/// What a confirmation shows.
struct Plan {
    /// Of the settings, before the order is given.
    change: Option<Effect>,
    order: Given,
}

pub async fn show(
    visitor: Visitor,
    http: HttpRequest,
    admin: Shared,
    name: web::Path<GroupName>,
    typed: web::Query<Typed>,
) -> Answer {
    ask(visitor, &http, &admin, &name, &typed, false).await
}

pub async fn submit(
    visitor: Result<Visitor, Failure>,
    http: HttpRequest,
    admin: Shared,
    name: web::Path<GroupName>,
    typed: web::Form<Typed>,
) -> Answer {
    let visitor = visitor.map_err(|it| it.returning_to(&query(typed.fields())))?;
    let (by, overview) = (operator(&http, typed.role())?, admin.overview(&name)?);
    let mut problems = Vec::new();
    let command = typed
        .command(&overview, &mut problems)
        .filter(|_| problems.is_empty());
    let terms = typed
        .confirmed
        .as_deref()
        .and_then(|it| serde_json::from_str(it).ok());
    let (Some(command), Some(terms)) = (command, terms) else {
        return ask(visitor, &http, &admin, &name, &typed, false).await;
    };
    // Held throughout, so that a second click waits for the first.
    let mut used = admin.used_tickets.lock().await;
    if typed.ticket.is_empty() || !used.contains(&typed.ticket) {
        match give(&admin, &overview, &typed, command, terms, by).await {
            Ok(()) => {}
            Err(lost @ (Declined::Stopped(_) | Declined::Unsettled)) => return Err(lost.into()),
            // Weighing it again says why, or gives the new plan.
            Err(_) => return ask(visitor, &http, &admin, &name, &typed, true).await,
        }
        used.push_front(typed.ticket.clone());
        used.truncate(TICKETS_KEPT);
    }
    Ok(see(&format!("/groups/{}", overview.name)).finish())
}

async fn give(
    admin: &Shared,
    group: &Overview,
    typed: &Typed,
    command: Command,
    terms: Terms,
    by: Requester,
) -> Result<(), Declined> {
    let (commands, name) = (&admin.commands, &group.name);
    if let Some(change) = typed.new_image(group) {
        // The image is not saved for a renewal that would then be refused.
        let (effect, order) = commands
            .weigh_after(name, &change, &command, by.clone())
            .await?;
        if changes::terms(&effect) != typed.saves || !terms.cover(&order.terms) {
            return Err(Declined::Outdated);
        }
        commands
            .change(name, change, by.clone(), Some(group.settings_seq))
            .await?;
    } else if !typed.saves.is_empty() {
        return Err(Declined::Outdated);
    }
    let given = commands.order(name, command, Some(terms), by).await?;
    // Someone has left it nothing to do, which must not look like success.
    if given.events.is_empty() && typed.saves.is_empty() {
        return Err(Declined::Outdated);
    }
    Ok(())
}

/// The forms, or the confirmation of the order that they were filled in for.
async fn ask(
    visitor: Visitor,
    http: &HttpRequest,
    admin: &Shared,
    name: &GroupName,
    typed: &Typed,
    is_again: bool,
) -> Answer {
    let (by, overview) = (operator(http, typed.role())?, admin.overview(name)?);
    let forms = |problems: &[Problem]| {
        view::forms(
            &overview,
            typed,
            problems,
            &visitor,
            admin.commands.is_file_only(),
        )
    };
    let body = if typed.order.is_empty() || typed.edit {
        forms(&[])
    } else {
        match weigh(admin, &overview, typed, by).await {
            Ok(plan) => view::confirmation(&overview, typed, &plan, &random_hex(12)?, is_again),
            Err(problems) => forms(&problems),
        }
    };
    Ok(frame::group_page(&visitor, &overview, Tab::Orders, body))
}

async fn weigh(
    admin: &Shared,
    group: &Overview,
    typed: &Typed,
    by: Requester,
) -> Result<Plan, Vec<Problem>> {
    let mut problems = Vec::new();
    let command = typed
        .command(group, &mut problems)
        .ok_or_else(|| vec![Problem::new("order", "there is no such order")])?;
    let new_image = typed.new_image(group);
    let weighed = match &new_image {
        Some(_) if admin.commands.is_file_only() => Err(Declined::NotNow(
            "the file sets file_only, so the image can change only in the file".into(),
        )),
        Some(change) => admin
            .commands
            .weigh_after(&group.name, change, &command, by)
            .await
            .map(|(change, order)| Plan {
                change: Some(change),
                order,
            }),
        None => {
            let order = admin.commands.weigh(&group.name, &command, by).await;
            order.map(|order| Plan {
                change: None,
                order,
            })
        }
    };
    match weighed {
        Ok(plan) if !problems.is_empty() => drop(plan),
        Ok(plan) if plan.order.events.is_empty() && new_image.is_none() => {
            problems.push(Problem::new("", plan.order.effect))
        }
        Ok(plan) => return Ok(plan),
        Err(Declined::Settings(found)) => problems.extend(
            found
                .into_iter()
                .map(|it| Problem::new("image", it.message)),
        ),
        Err(Declined::Invalid(why)) if typed.order == "scale" => {
            problems.push(Problem::new("size", why))
        }
        Err(declined) => problems.push(Problem::new("", declined.to_string())),
    }
    Err(problems)
}
