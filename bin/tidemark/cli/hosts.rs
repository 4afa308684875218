use std::net::IpAddr;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::json;
use tidemark_engine::fleet::removal;
use tidemark_engine::server::{Purpose, questions};
use tidemark_engine::{Group, Member};
use tidemark_events::ServerName;
use tidemark_query::overview::ServerView;
use tidemark_query::replay;

use super::Common;
use super::source::{self, Source};

/// Print the addresses to deploy to, one a line
#[derive(Args)]
#[command(after_help = "Example: tidemark hosts web --ready --private")]
pub struct Hosts {
    group: String,
    /// Give private addresses, where servers have them
    #[arg(long)]
    private: bool,
    /// Leave out servers that have not yet passed their hooks and `ready`
    #[arg(long)]
    ready: bool,
}

#[derive(Serialize)]
struct Host {
    name: ServerName,
    address: IpAddr,
}

impl Hosts {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let source = Source::open(common)?;
        if !source.is_running {
            note!("The daemon is not running. These are the servers that its log ends with.");
        }
        let state = replay::state(&*source.log, None)?;
        let group = source::group(&state, &self.group)?;
        let hosts: Vec<Host> = group
            .members()
            .iter()
            .filter_map(|it| self.host(group, it))
            .collect();
        if hosts.is_empty() && !common.wants_json() {
            return Ok(());
        }
        let text = |_: &_| hosts.iter().map(|it| format!("{}\n", it.address)).collect();
        Ok(common.print(&json!({ "hosts": hosts }), text)?)
    }

    /// A leaving server that can be taken back would otherwise return with the old code.
    fn host(&self, group: &Group, member: &Member) -> Option<Host> {
        if !member.is_running()
            || (self.ready && !questions::has_got_ready(group.setup(), member))
            || member.purpose() == Purpose::Drill
            || (member.is_leaving()
                && !removal::may_take_back(&group.servers, &group.fleet, member))
        {
            return None;
        }
        let server = ServerView::of(group, member);
        let address = server
            .private_ip
            .filter(|_| self.private)
            .or(server.address())?;
        Some(Host {
            name: server.name,
            address,
        })
    }
}
