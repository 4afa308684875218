//! The first page: what is wrong and what to do, worst first, and each project's API budget.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse};
use maud::{Markup, html};
use tidemark_actors::Role;
use tidemark_query::overview::Overview;
use tidemark_query::words::{self, counted};

use super::prose::prose;
use super::troubles::{self, Condition};
use super::visitor::Visitor;
use super::{frame, labels};
use crate::http::project_view::ProjectView;
use crate::http::{DaemonStatus, Shared, auth};

pub async fn show(visitor: Visitor, admin: Shared, http: HttpRequest) -> HttpResponse {
    let (mut groups, mut projects) = (admin.views.overviews(), ProjectView::all(&admin.views));
    let token = auth::token(&http).ok();
    groups.retain(|it| token.as_ref().is_some_and(|token| token.covers(&it.name)));
    if token.is_none_or(|it| it.groups.is_some()) {
        projects.retain(|project| groups.iter().any(|it| it.project == project.name));
    }
    groups.sort_by_cached_key(|it| (Condition::of(it), it.troubles.first().map(|it| it.kind)));
    let daemon = DaemonStatus::of(&admin);
    let mut notices = daemon.notices();
    if daemon.file_only {
        notices.push((
            "File only",
            "settings can change only in the file; orders still work".into(),
        ));
    }
    let body = html! { div #groups data-live {
        h1 { (verdict(&groups, &daemon)) }
        (labels::notices(&notices, ""))
        @for it in &projects { (troubles_of(it, &groups)) }
        @for it in &groups { (group(it)) }
        section.card #budget {
            h2 { "API budget" }
            div.scroll tabindex="0" { table {
                thead { tr { th { "Project" } th { "Calls left this hour" } th.wide { "Action calls left" } th { "Reserve" } th { "Metrics are read" } } }
                tbody { @for it in &projects { (budget(it)) } }
            } }
            p.detail {
                "Polling stops at the reserve, which is kept for creating and deleting servers."
                @if daemon.role == Role::Follower { " Only the leader knows how many calls are left." }
            }
        }
    } };
    frame::respond(
        StatusCode::OK,
        frame::page("Groups", Some(&visitor), Some(""), None, body),
    )
}

fn verdict(groups: &[Overview], daemon: &DaemonStatus) -> String {
    let unwell = groups
        .iter()
        .filter(|it| Condition::of(it) != Condition::Fine)
        .count();
    match (groups.len(), unwell) {
        _ if daemon.store_trouble.is_some() => "The database cannot be used".into(),
        (0, _) => "The configuration has no group".into(),
        (_, 0) => "Nothing is wrong".into(),
        (1, _) => "The group needs attention".into(),
        (all, 1) => format!("1 of {all} groups needs attention"),
        (all, unwell) => format!("{unwell} of {all} groups need attention"),
    }
}

/// Each of its groups has them, and they are told once.
fn troubles_of(project: &ProjectView, groups: &[Overview]) -> Markup {
    let Some(group) = groups.iter().find(|it| it.project == project.name) else {
        return html! {};
    };
    let troubles: Vec<_> = group
        .troubles
        .iter()
        .filter(|it| it.kind.is_of_the_project())
        .collect();
    html! { @if !troubles.is_empty() {
        section.card id={ "project-" (project.name) } {
            h2 { "Project " (project.name) }
            @for it in troubles { (troubles::trouble(it, &group.name)) }
            @if let (Some(pool), Some(_)) = (project.general, &project.polling.put_off) {
                p { "Now " b { (counted(pool.remaining, "call")) } " of " (pool.limit) " are left. The reserve is " (project.reserve) "." }
            }
        }
    } }
}

fn group(it: &Overview) -> Markup {
    html! { section.card.group {
        div.row {
            h2 { a href={ "/groups/" (it.name) } { (it.name) } " " (Condition::of(it)) " " (labels::mode(it.mode)) }
            span { b { (counted(it.size, "server")) } span.soft { " of " (it.floor) " to " (it.max) } }
            a href={ "/groups/" (it.name) "/cost" } { (labels::cost(it)) " this month" }
        }
        (troubles::of_group(it, false))
        @if let Some(decision) = it.last_decision.as_ref().filter(|_| it.troubles.is_empty()) {
            p.soft { (labels::minute_link(&it.name, decision.minute)) " " (prose(&words::decision(decision), &it.name)) }
        }
        (troubles::notices(it))
    } }
}

fn budget(it: &ProjectView) -> Markup {
    html! { tr {
        td { (it.name) }
        @for (is_wide, pool) in [(false, it.general), (true, it.action)] {
            td.wide[is_wide] { @match pool {
                Some(pool) => { meter.wide max=(pool.limit) value=(pool.remaining) aria-hidden="true" {} (pool.remaining) " of " (pool.limit) },
                None => span.soft { "not known" },
            } }
        }
        td { (it.reserve) }
        td {
            @if it.token_trouble.is_some() { span.badge.bad { "never: the token is rejected" } }
            @else if it.paused { span.badge.bad { "never: the rate limit is hit" } }
            @else if it.polling.put_off.is_some() { span.badge.bad { "only as the budget allows" } }
            @else if it.polling.interval_minutes == 1 { "every minute" }
                @else { "every " (it.polling.interval_minutes) " minutes" }
        }
    } }
}
