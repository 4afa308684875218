//! The orders' arguments. `give` sends one, asks first and waits.

mod deploy;
mod give;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, Subcommand};
use reqwest::Method;
use serde_json::json;
use tidemark_events::{Quantity, Span};

use super::Common;
use crate::times::span;

#[derive(Subcommand)]
pub enum Order {
    /// Set a group's size now, and hold it as the floor for a time
    #[command(after_help = "Example: tidemark scale web 8 --hold 2h --wait")]
    Scale {
        #[command(flatten)]
        flags: OrderFlags,
        /// Within min and max
        #[arg(value_name = "N", required_unless_present = "end")]
        size: Option<u32>,
        /// How long the size is the floor [default: 15m]
        #[arg(long, value_name = "DURATION", value_parser = span)]
        hold: Option<Span>,
        /// End the hold early
        #[arg(long, conflicts_with_all = ["size", "hold"])]
        end: bool,
    },
    /// Keep one server from being removed or healed
    #[command(after_help = "Example: tidemark maintenance web web-3f2a-7 on")]
    Maintenance {
        #[command(flatten)]
        flags: OrderFlags,
        /// Its name or id
        server: String,
        #[arg(
            value_name = "on|off",
            action = ArgAction::Set,
            value_parser = BoolishValueParser::new(),
            hide_possible_values = true,
        )]
        on: bool,
    },
    /// Remove and heal nothing during a deploy. Scale-out goes on
    #[command(after_help = "Example: tidemark freeze web --for 20m")]
    Freeze {
        #[command(flatten)]
        flags: OrderFlags,
        /// How long it lasts
        #[arg(
            long = "for",
            value_name = "DURATION",
            value_parser = span,
            required_unless_present = "end",
        )]
        length: Option<Span>,
        /// End the freeze early
        #[arg(long, conflicts_with = "length")]
        end: bool,
    },
    /// Replace one server, or all outdated ones, in turn
    #[command(after_help = "Example: tidemark replace web --yes --wait")]
    Replace {
        #[command(flatten)]
        flags: OrderFlags,
        /// Its name or id [default: every outdated server]
        server: Option<String>,
        /// How many to replace at a time, or a share of the size. As many may exceed max [default: 1]
        #[arg(long, value_name = "N|N%", value_parser = quantity, conflicts_with = "end")]
        surge: Option<Quantity>,
        /// Watch the first new server, and then all, for this long, and turn back if one fails
        #[arg(long, value_name = "DURATION", value_parser = span, conflicts_with = "end")]
        watch: Option<Span>,
        /// Stop a rollout that is under way
        #[arg(long, conflicts_with = "server")]
        end: bool,
    },
    Deploy(deploy::Deploy),
    /// Take over servers that carry the group's label but are not in the log
    #[command(after_help = "Example: tidemark adopt web")]
    Adopt {
        #[command(flatten)]
        flags: OrderFlags,
    },
    /// Delete a group's managed servers, and end in observe mode
    #[command(after_help = "Example: tidemark retire web --keep --wait")]
    Retire {
        #[command(flatten)]
        flags: OrderFlags,
        /// Keep the servers as your own, without Tidemark's labels
        #[arg(long)]
        keep: bool,
    },
}

#[derive(Args)]
pub struct OrderFlags {
    group: String,
    /// Do not ask before deleting
    #[arg(long, short)]
    yes: bool,
    /// Show progress, and exit 0 only once the order is carried out
    #[arg(long, short)]
    wait: bool,
}

impl Order {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let method = |end| if end { Method::DELETE } else { Method::POST };
        let (flags, method, order, body) = match self {
            Self::Scale {
                flags,
                size,
                hold,
                end,
            } => (
                flags,
                method(end),
                "scale",
                json!({ "size": size, "hold": hold }),
            ),
            Self::Maintenance { flags, server, on } => (
                flags,
                Method::POST,
                "maintenance",
                json!({ "server": server, "on": on }),
            ),
            Self::Freeze { flags, length, end } => {
                (flags, method(end), "freeze", json!({ "for": length }))
            }
            Self::Deploy(deploy) => return deploy.run(common),
            Self::Replace {
                flags,
                server,
                surge,
                watch,
                end,
            } => {
                let body = json!({ "server": server, "surge": surge, "watch": watch });
                (flags, method(end), "replace", body)
            }
            Self::Adopt { flags } => (flags, Method::POST, "adopt", json!({})),
            Self::Retire { flags, keep } => {
                (flags, Method::POST, "retire", json!({ "keep": keep }))
            }
        };
        flags.give(method, order, &body, common)
    }
}

fn quantity(text: &str) -> Result<Quantity, String> {
    Quantity::parse(text).ok_or_else(|| format!("use {}", Quantity::VALID))
}
