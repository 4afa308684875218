//! What several pages are made of.

use actix_web::HttpResponse;
use actix_web::http::{StatusCode, header};
use maud::{Markup, html};
use tidemark_engine::Phase;
use tidemark_engine::overview::{Overview, ServerView};
use tidemark_events::{Minute, Mode};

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
pub fn frame(title: &str, visitor: Option<Visitor>, stream: Option<&str>, body: Markup) -> Markup {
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
    let tabs = [("Overview", ""), ("Why", "/explain"), ("Settings", "/settings"), ("Orders", "/orders")];
    let body = html! {
        h1 #heading data-live { (group.name) " " (mode(group.mode)) }
        nav.tabs aria-label="This group" {
            @for (label, path) in tabs.into_iter().filter(|it| it.0 != "Orders" || visitor.may_write()) {
                a href={ "/groups/" (group.name) (path) } aria-current=[(label == tab).then_some("page")] { (label) }
            }
        }
        (body)
    };
    let (title, stream) = (format!("{} · {tab}", group.name), format!("group={}", group.name));
    respond(StatusCode::OK, frame(&title, Some(visitor), Some(&stream), body))
}

pub fn mode(mode: Mode) -> Markup {
    let tone = match mode {
        Mode::Live => "good",
        Mode::Observe => "other",
        Mode::Paused => "warn",
    };
    html! { span.badge.(tone) { (mode) } }
}

pub fn cost(group: &Overview) -> String {
    group.currency.as_ref().map_or("not known yet".into(), |currency| format!("{} {currency}", group.cost_this_month))
}

pub fn when(minute: Minute) -> String {
    minute.start().utc().format("%-d %b %H:%M").to_string()
}

pub fn explain_link(group: &str, minute: Minute) -> String {
    format!("/groups/{group}/explain?at={}", minute.start())
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn notices(group: &Overview) -> Markup {
    let tone = |label| match label {
        "Warning" | "Stale" => "bad",
        "Held back" | "Blocked" | "Advice" => "warn",
        _ => "other",
    };
    html! { ul.notices { @for (label, text) in group.notices() { li { span.badge.(tone(label)) { (label) } span { (text) } } } } }
}

pub fn servers(servers: &[ServerView], now: Minute) -> Markup {
    let tone = |phase| match phase {
        Phase::Serving => "good",
        Phase::OnItsWay | Phase::Warming => "load",
        Phase::Unhealthy | Phase::Failed => "bad",
        Phase::Leaving => "other",
    };
    html! {
        @if servers.is_empty() { p.soft { "The group has no server." } } @else {
            div.scroll.long #server-list tabindex="0" {
                table {
                    thead { tr { th { "Server" } th { "Phase" } th { "Paid hour" } th.wide { "Type" } th.wide { "Address" } } }
                    tbody { @for server in servers { tr {
                        td { (server.name) }
                        td { span.badge.(tone(server.phase)) { (server.standing()) } }
                        td { @match server.paid_until.map(|until| until.minute()) {
                            Some(until) => { meter.wide max="60" value=(60 - (until.0 - now.0)) aria-hidden="true" {} "until " (until.clock()) },
                            None if server.managed => {},
                            None => span.soft { "your own" },
                        } }
                        td.wide { (server.server_type.as_deref().unwrap_or_default()) " " span.soft { (server.location.as_deref().unwrap_or_default()) } }
                        td.wide { @if let Some(address) = server.public_ipv4.or(server.private_ip).or(server.public_ipv6) { (address) } }
                    } } }
                }
            }
        }
    }
}

/// One input with its label. A problem marks it.
#[derive(Default)]
pub struct Field<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub label: &'a str,
    pub value: &'a str,
    pub placeholder: &'a str,
    pub choices: &'a [&'a str],
    pub is_long: bool,
    pub problem: Option<String>,
}

impl maud::Render for Field<'_> {
    fn render(&self) -> Markup {
        let Self { id, name, label, value, placeholder, .. } = *self;
        let (invalid, described) =
            (self.problem.as_ref().map(|_| "true"), self.problem.as_ref().map(|_| format!("{id}-problem")));
        html! {
            div.field.whole[self.is_long] {
                label for=(id) { (label) }
                @if self.is_long {
                    textarea id=(id) name=(name) rows="2" placeholder=(placeholder) spellcheck="false" aria-invalid=[invalid] aria-describedby=[&described] { (value) }
                } @else if self.choices.is_empty() {
                    input id=(id) name=(name) value=(value) placeholder=(placeholder) autocapitalize="off" aria-invalid=[invalid] aria-describedby=[&described];
                } @else {
                    select id=(id) name=(name) aria-invalid=[invalid] aria-describedby=[&described] {
                        @for choice in self.choices { option value=(choice) selected[*choice == value] { (choice) } }
                    }
                }
                @if let Some(problem) = &self.problem { p.problem id=[&described] role="alert" { (problem) } }
            }
        }
    }
}
