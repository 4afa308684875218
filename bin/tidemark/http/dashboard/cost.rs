//! A month's bill.

use actix_web::web;
use maud::{Markup, html};
use serde::Deserialize;
use tidemark_events::GroupName;
use tidemark_query::audit::Unanswered;
use tidemark_query::cost::{self, By, Cost, Month, Question};

use super::frame::{self, Tab};
use super::visitor::Visitor;
use super::{Answer, labels};
use crate::html::Tile;
use crate::http::{Refusal, Shared};

#[derive(Deserialize)]
pub struct Which {
    month: Option<String>,
    by: Option<By>,
}

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    which: web::Query<Which>,
) -> Answer {
    let overview = admin.overview(&name)?;
    let (latest, by) = (Month::of(overview.as_of), which.by.unwrap_or(By::Cause));
    let month = which
        .month
        .as_deref()
        .map_or(Ok(latest), str::parse)
        .map_err(Refusal::bad_request)?;
    let question = Question {
        group: Some(name.clone()),
        month: Some(month),
        by: Some(by),
    };
    let answer = admin
        .scans
        .run(move |log| match cost::of(log, &question) {
            Ok(cost) => Ok(Ok(cost)),
            Err(Unanswered::NotInLog(why)) => Ok(Err(why)),
            Err(Unanswered::Store(error)) => Err(error),
        })
        .await?;
    let link = |month: Month, by: By| format!("?month={month}&by={by}");
    let body = html! {
        div.row {
            h2 { "Managed servers in " (month) }
            nav.ranges aria-label="Other months" {
                a rel="prev" href=(link(month.before(), by)) { "← " (month.before()) }
                @if month != latest { a rel="next" href=(link(month.after(), by)) { (month.after()) " →" } }
            }
        }
        div #bill data-live { @match &answer {
            Err(why) => p.lead { (labels::capitalised(why)) "." },
            Ok(it) => {
                (totals(it))
                section.card {
                    div.row {
                        nav.ranges aria-label="Rows" { @for choice in [By::Cause, By::Day, By::Type] {
                            a href=(link(month, choice)) aria-current=[(choice == by).then_some("true")] { "By " (choice) }
                        } }
                        a href={ "/v1/groups/" (overview.name) "/cost" (link(month, by)) "&format=csv" } download={ (overview.name) "-" (month) ".csv" } { "CSV" }
                    }
                    (rows(it))
                    @if let Some(note) = &it.comparison_note { p.detail { (note) } }
                    p.detail { "At net list prices, " (it.period()) ". Your own servers, traffic and load balancers are left out." }
                }
            },
        } }
    };
    Ok(frame::group_page(&visitor, &overview, Tab::Cost, body))
}

fn sum(cost: Option<f64>, bill: &Cost) -> String {
    cost.map_or("unknown".into(), |it| {
        format!("{it:.2} {}", bill.currency.as_deref().unwrap_or_default())
    })
}

fn totals(it: &Cost) -> Markup {
    let part = it
        .same_days
        .as_ref()
        .map(|days| format!("{}: {}; ", days.in_month(it.month), sum(days.cost, it)));
    let before = it.month_before.map(|before| {
        format!(
            "{}{}: {}",
            part.unwrap_or_default(),
            it.compared_with(),
            sum(Some(before), it)
        )
    });
    let fleet = format!("{}, the month's peak", it.constant_fleet.in_words());
    html! { div.tiles {
        (Tile::new("Cost", sum(it.total, it), before.unwrap_or_default()))
        (Tile::new("Hours paid for", it.hours, format!("{:.1} did not serve; {} were free under the monthly price", it.unserved_hours, it.free_hours)))
        (Tile::new("A constant fleet", sum(it.constant_fleet.cost, it), fleet))
    } }
}

fn rows(it: &Cost) -> Markup {
    let has_before = it.rows.iter().any(|row| row.month_before.is_some());
    let same_days = it.same_days.as_ref().filter(|_| has_before);
    html! { @if it.rows.is_empty() { p.soft { "No managed server ran, so there is nothing to pay for." } } @else {
        div.scroll tabindex="0" { table.figures {
            thead { tr {
                td {} th scope="col" { "Cost" } th scope="col" { "Hours" } th.wide scope="col" { "Not serving" }
                @if let Some(days) = same_days { th scope="col" { (days.in_month(it.month)) } }
                @if has_before { th scope="col" { (it.compared_with()) } }
            } }
            tbody { @for row in &it.rows { tr {
                th scope="row" { (row.name) }
                td data-column="Cost" { (sum(row.cost, it)) }
                td data-column="Hours" { (row.hours) }
                td.wide data-column="Not serving" { (format!("{:.1}", row.unserved_hours)) }
                @if let Some(days) = same_days { td data-column=(days.in_month(it.month)) { (sum(row.same_days, it)) } }
                @if has_before { td data-column=(it.compared_with()) { (sum(row.month_before, it)) } }
            } } }
        } }
    } }
}
