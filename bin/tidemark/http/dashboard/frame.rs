//! What stands around every page: its headers, the top bar and a group's tabs.

use actix_web::HttpResponse;
use actix_web::http::{StatusCode, header};
use maud::{Markup, html};
use strum::{Display, VariantArray};
use tidemark_query::overview::Overview;

use super::labels::mode;
use super::troubles::Condition;
use super::visitor::Visitor;
use crate::config::Role;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                              form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn respond(status: StatusCode, page: Markup) -> HttpResponse {
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .body(page.into_string())
}

/// `stream` is the query of the events that the page follows. Its live parts are fetched again from
/// `refresh`, or else from its own address.
pub fn page(
    title: &str,
    visitor: Option<&Visitor>,
    stream: Option<&str>,
    refresh: Option<&str>,
    body: Markup,
) -> Markup {
    let head = html! {
        link rel="icon" href="/assets/icon.svg";
        link rel="stylesheet" href="/assets/style.css";
        script type="module" src="/assets/live.js" {}
    };
    let body = html! {
        header {
            a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Tidemark" }
            @if stream.is_some() { span.badge.other #connection role="status" { "Connecting" } }
            @if let Some(visitor) = visitor {
                span #role data-live { @if let Some((tone, role)) = visitor.daemon { span.badge.(tone) { (role) } } }
                form method="post" action="/sign-out" {
                    span.soft {
                        "Signed in as " (visitor.token_name)
                        @if !visitor.may(Role::Deploy) { " (read only)" }
                        " "
                    }
                    button.plain { "Sign out" }
                }
            }
        }
        p #lost role="alert" hidden {}
        main data-stream=[stream] data-refresh=[refresh] { (body) }
    };
    crate::html::page(title, head, body)
}

#[derive(Clone, Copy, Display, PartialEq, Eq, VariantArray)]
pub enum Tab {
    Overview,
    Why,
    Cost,
    Settings,
    Orders,
}

impl Tab {
    fn path(self, group: &str) -> String {
        let ending = match self {
            Self::Overview => "",
            Self::Why => "/explain",
            Self::Cost => "/cost",
            Self::Settings => "/settings",
            Self::Orders => "/orders",
        };
        format!("/groups/{group}{ending}")
    }
}

/// A page about one group, under its name and its tabs.
pub fn group_page(visitor: &Visitor, group: &Overview, tab: Tab, body: Markup) -> HttpResponse {
    let tabs = Tab::VARIANTS
        .iter()
        .filter(|it| **it != Tab::Orders || visitor.may(Role::Deploy));
    let body = html! {
        h1 #heading data-live { (group.name) " " (Condition::of(group)) " " (mode(group.mode)) }
        nav.tabs aria-label="This group" { @for it in tabs {
            a href=(it.path(&group.name)) aria-current=[(*it == tab).then_some("page")] { (it) }
        } }
        (body)
    };
    // A preview and a plan are worked out once, and not for each event.
    let refresh = match tab {
        Tab::Overview | Tab::Why | Tab::Cost => None,
        Tab::Settings => Some(Tab::Settings.path(&group.name)),
        Tab::Orders => Some(Tab::Orders.path(&group.name)),
    };
    let (title, stream) = (
        format!("{} · {tab}", group.name),
        format!("group={}", group.name),
    );
    respond(
        StatusCode::OK,
        page(
            &title,
            Some(visitor),
            Some(&stream),
            refresh.as_deref(),
            body,
        ),
    )
}
