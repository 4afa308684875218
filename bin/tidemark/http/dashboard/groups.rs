//! All groups, and each project's API budget.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use maud::{Markup, html};
use tidemark_query::overview::Overview;
use tidemark_query::words::{self, counted};

use super::visitor::Visitor;
use super::{frame, labels};
use crate::http::project_view::ProjectView;
use crate::http::{DaemonStatus, Shared};

pub async fn show(visitor: Visitor, admin: Shared) -> HttpResponse {
    let (groups, projects) = (admin.views.overviews(), ProjectView::all(&admin.views));
    let body = html! {
        div #groups data-live {
            h1 { "Groups" }
            (labels::notice_list(DaemonStatus::of(&admin).notices()))
            @if groups.is_empty() { p.soft { "The configuration has no group." } }
            @for it in &groups { (group(it)) }
            section.card {
                h2 { "API budget" }
                div.scroll tabindex="0" { table {
                    thead { tr { th { "Project" } th { "Calls left this hour" } th.wide { "Action calls left" } th.wide { "Reserve" } th { "CPU is read" } } }
                    tbody { @for it in &projects { (project(it)) } }
                } }
            }
        }
    };
    frame::respond(
        StatusCode::OK,
        frame::page("Groups", Some(visitor), Some(""), body),
    )
}

fn group(it: &Overview) -> Markup {
    html! {
        section.card {
            div.row {
                h2 { a href={ "/groups/" (it.name) } { (it.name) } " " (labels::mode(it.mode)) }
                span { b { (counted(it.size, "server")) } span.soft { " of " (it.settings["min"]) " to " (it.settings["max"]) } }
                span { b { (labels::cost(it)) } span.soft { " this month" } }
            }
            @if let Some(decision) = &it.last_decision {
                p.soft { a href=(labels::explain_link(&it.name, decision.minute)) { (labels::when(decision.minute)) " UTC" } " " (words::decision(decision)) }
            }
            (labels::notices(it))
        }
    }
}

fn project(it: &ProjectView) -> Markup {
    html! {
        tr {
            td {
                (it.name)
                @if it.paused { " " span.badge.bad { "paused by the rate limit" } }
                @if it.token_trouble.is_some() { " " span.badge.bad { "token rejected" } }
            }
            @for (is_wide, pool) in [(false, it.general), (true, it.action)] {
                td.wide[is_wide] { @match pool {
                    Some(pool) => { meter.wide max=(pool.limit) value=(pool.remaining) aria-hidden="true" {} (pool.remaining) " of " (pool.limit) },
                    None => span.soft { "not known yet" },
                } }
            }
            td.wide { (it.reserve) }
            td { @match &it.polling.put_off {
                Some(why) => span.badge.bad title=(why) { "only as the budget allows" },
                None => { "every " (counted(it.polling.interval_minutes, "minute")) },
            } }
        }
    }
}
