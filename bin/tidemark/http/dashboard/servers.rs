//! The table of a group's servers.

use maud::{Markup, html};
use tidemark_engine::Phase;
use tidemark_events::Minute;
use tidemark_query::overview::ServerView;

pub fn table(servers: &[ServerView], now: Minute) -> Markup {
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
                        td.wide { @if let Some(address) = server.address() { (address) } }
                    } } }
                }
            }
        }
    }
}
