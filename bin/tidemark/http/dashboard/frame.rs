//! What stands around every page: its headers, the top bar and a group's tabs.

use actix_web::HttpResponse;
use actix_web::http::{StatusCode, header};
use maud::{Markup, html};
use tidemark_query::overview::Overview;

use super::labels::mode;
use super::visitor::Visitor;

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

/// `stream` is the query of the events that the page follows.
pub fn page(title: &str, visitor: Option<Visitor>, stream: Option<&str>, body: Markup) -> Markup {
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
                form method="post" action="/sign-out" {
                    @if !visitor.may_write() { span.soft { "Read only " } }
                    button.plain { "Sign out" }
                }
            }
        }
        p #lost role="alert" hidden { "The connection to Tidemark is lost. This page is out of date, and the daemon may be down." }
        main data-stream=[stream] { (body) }
    };
    crate::html::page(title, head, body)
}

/// A page about one group, under its name and its tabs.
pub fn group_page(visitor: Visitor, group: &Overview, tab: &str, body: Markup) -> HttpResponse {
    let tabs = [
        ("Overview", ""),
        ("Why", "/explain"),
        ("Settings", "/settings"),
        ("Orders", "/orders"),
    ];
    let body = html! {
        h1 #heading data-live { (group.name) " " (mode(group.mode)) }
        nav.tabs aria-label="This group" {
            @for (label, path) in tabs.into_iter().filter(|it| it.0 != "Orders" || visitor.may_write()) {
                a href={ "/groups/" (group.name) (path) } aria-current=[(label == tab).then_some("page")] { (label) }
            }
        }
        (body)
    };
    let (title, stream) = (
        format!("{} · {tab}", group.name),
        format!("group={}", group.name),
    );
    respond(
        StatusCode::OK,
        page(&title, Some(visitor), Some(&stream), body),
    )
}
