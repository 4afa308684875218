//! Orders. Each shows its plan, and is given only once that is confirmed.

mod typed;
mod view;

use actix_web::web;
use tidemark_actors::Declined;
use tidemark_engine::orders::{Command, Terms};
use tidemark_events::{GroupName, Problem, Requester};
use tidemark_query::overview::Overview;
use tidemark_query::words::orders::Given;

use super::frame::{self, Tab};
use super::visitor::{Failure, Visitor};
use super::{Answer, query, see};
use crate::http::Shared;
use crate::random::random_hex;
use typed::Typed;

const TICKETS_KEPT: usize = 1000;

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    typed: web::Query<Typed>,
) -> Answer {
    ask(visitor, &admin, &name, &typed, false).await
}

pub async fn submit(
    visitor: Result<Visitor, Failure>,
    admin: Shared,
    name: web::Path<GroupName>,
    typed: web::Form<Typed>,
) -> Answer {
    let visitor = visitor.map_err(|it| it.returning_to(&query(typed.fields())))?;
    let (by, overview) = (visitor.as_operator()?, admin.overview(&name)?);
    let mut problems = Vec::new();
    let command = typed
        .command(&overview, &mut problems)
        .filter(|_| problems.is_empty());
    let terms = typed
        .confirmed
        .as_deref()
        .and_then(|it| serde_json::from_str(it).ok());
    let (Some(command), Some(terms)) = (command, terms) else {
        return ask(visitor, &admin, &name, &typed, false).await;
    };
    // Held throughout, so that a second click waits for the first.
    let mut used = admin.used_tickets.lock().await;
    if typed.ticket.is_empty() || !used.contains(&typed.ticket) {
        match give(&admin, &overview, &typed, command, terms, by).await {
            Ok(()) => {}
            Err(lost @ (Declined::Stopped(_) | Declined::Unsettled)) => return Err(lost.into()),
            // Weighing it again says why, or gives the new plan.
            Err(_) => return ask(visitor, &admin, &name, &typed, true).await,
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
    if let Some(change) = typed.new_image(group) {
        // The image is not saved for a renewal that would then be refused.
        let plan = admin
            .commands
            .weigh_after(&group.name, &change, &command, by.clone())
            .await?;
        if !terms.cover(&plan.terms) {
            return Err(Declined::Outdated);
        }
        admin
            .commands
            .change(&group.name, change, by.clone(), None)
            .await?;
    }
    admin
        .commands
        .order(&group.name, command, Some(terms), by)
        .await
        .map(drop)
}

/// The forms, or the confirmation of the order that they were filled in for.
async fn ask(
    visitor: Visitor,
    admin: &Shared,
    name: &GroupName,
    typed: &Typed,
    is_again: bool,
) -> Answer {
    let (by, overview) = (visitor.as_operator()?, admin.overview(name)?);
    let forms = |problems: &[Problem]| {
        view::forms(&overview, typed, problems, admin.commands.is_file_only())
    };
    let body = if typed.order.is_empty() || typed.edit {
        forms(&[])
    } else {
        match weigh(admin, &overview, typed, by).await {
            Ok(plan) => view::confirmation(&overview, typed, &plan, &random_hex(12)?, is_again),
            Err(problems) => forms(&problems),
        }
    };
    Ok(frame::group_page(visitor, &overview, Tab::Orders, body))
}

async fn weigh(
    admin: &Shared,
    group: &Overview,
    typed: &Typed,
    by: Requester,
) -> Result<Given, Vec<Problem>> {
    let mut problems = Vec::new();
    let command = typed
        .command(group, &mut problems)
        .ok_or_else(|| vec![Problem::new("order", "there is no such order")])?;
    let new_image = typed.new_image(group);
    let weighed = match &new_image {
        Some(_) if admin.commands.is_file_only() => Err(Declined::NotNow(
            "the file sets file_only, so the image changes there".into(),
        )),
        Some(change) => {
            admin
                .commands
                .weigh_after(&group.name, change, &command, by)
                .await
        }
        None => admin.commands.weigh(&group.name, &command, by).await,
    };
    match weighed {
        Ok(plan) if !problems.is_empty() => drop(plan),
        Ok(plan) if plan.events.is_empty() && new_image.is_none() => {
            problems.push(Problem::new("", plan.effect))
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
