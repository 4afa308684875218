use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tidemark_query::overview::{Overview, ServerView};
use tidemark_query::{replay, words};

use super::Common;
use super::daemon::RunningGroup;
use super::output::{labelled, table};
use super::place::Place;
use super::shared::remote::Remote;
use super::source::{self, Source};
use crate::http::DaemonStatus;
use crate::terminal::Style;

/// Show whether each group is fine, its size and why, and its servers
#[derive(Args)]
#[command(after_help = "Example: tidemark status web")]
pub struct Status {
    /// Only this group
    group: Option<String>,
    /// Also show the whole policy, and each rule's figures
    #[arg(long, short)]
    verbose: bool,
}

impl Status {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let place = Place::of(common)?;
        let source = Source::at(&place)?;
        let daemon = source.daemon.as_deref().map(Remote::status).transpose()?;
        let notices = daemon.iter().flat_map(DaemonStatus::notices);
        let heading: String = notices
            .map(|(label, text)| format!("{label}: {text}\n\n"))
            .collect();
        let state = match (replay::state(&*source.log, None), &daemon) {
            (Err(error), Some(daemon)) => {
                if let Err(second) = self.print_from_memory(place, common, daemon, heading) {
                    note!("{second}");
                }
                return Err(error.into());
            }
            (state, _) => state?,
        };
        if !source.is_running {
            note!("The daemon is not running. This is the state that its log ends with.");
        }
        let (mut data, groups) = match &self.group {
            Some(name) => {
                let group = Overview::in_state(&state, source::group(&state, name)?);
                (json!(group), vec![group])
            }
            None => {
                let groups = Overview::all(&state);
                (json!({ "groups": groups }), groups)
            }
        };
        if let Some(daemon) = daemon {
            data["role"] = json!(daemon.role);
        }
        Ok(common.print(&data, |_| heading + &all(&groups, self.verbose))?)
    }

    /// A daemon that cannot read its log still knows the groups as they last were.
    fn print_from_memory(
        &self,
        place: Place,
        common: &Common,
        daemon: &DaemonStatus,
        heading: String,
    ) -> Result<()> {
        let (mut data, groups): (Value, Vec<LastKnown>) = match &self.group {
            Some(name) => {
                let data: Value =
                    RunningGroup::at(place, name)?.call(Method::GET, "", &Value::Null)?;
                let group = LastKnown::deserialize(&data)?;
                (data, vec![group])
            }
            None => {
                let data: Value = place.call(Method::GET, "/v1/groups", &Value::Null)?;
                let groups = Vec::deserialize(&data["groups"])?;
                (data, groups)
            }
        };
        data["role"] = json!(daemon.role);
        let rows = groups.into_iter().map(|it| {
            [
                it.name,
                it.mode,
                it.size.to_string(),
                it.counted.to_string(),
                it.as_of,
            ]
        });
        let text = heading + &table(&["GROUP", "MODE", "SIZE", "COUNTED", "AS OF"], rows);
        Ok(common.print(&data, |_| text)?)
    }
}

#[derive(Deserialize)]
struct LastKnown {
    name: String,
    mode: String,
    size: u32,
    counted: u32,
    as_of: String,
}

pub fn all(groups: &[Overview], is_verbose: bool) -> String {
    let each = groups.iter().map(|group| match is_verbose {
        true => text(group, at_length(group)),
        false => text(group, in_brief(group)),
    });
    each.collect::<Vec<_>>().join("\n")
}

/// A heading, and the first lines under it, each with its label.
type Opening = (String, Vec<(&'static str, String)>);

fn in_brief(group: &Overview) -> Opening {
    let condition = match group.troubles.is_empty() {
        true => "is fine",
        false => "needs a look",
    };
    let heading = format!(
        "{} ({}) {condition}: {}, {} serving, as of {}",
        Style::Bold.of(&group.name),
        group.mode,
        words::counted(group.size, "server"),
        group.counted,
        group.as_of.minute()
    );
    // In a shared outage the load says nothing, and the brake's warning comes first.
    let is_braked = group.troubles.iter().any(|it| it.code == "brake");
    let why = group
        .last_decision
        .as_deref()
        .filter(|_| !is_braked)
        .map(|it| {
            let name = &group.name;
            let why = words::decision_in_brief(it);
            ("Why", format!("{why} (more: `tidemark explain {name}`)"))
        });
    (heading, Vec::from_iter(why))
}

fn at_length(group: &Overview) -> Opening {
    let Overview {
        name,
        mode,
        size,
        counted,
        floor,
        as_of,
        ..
    } = group;
    let heading = format!(
        "{} ({mode}): size {size}, {counted} counted, floor {floor}, as of {as_of}",
        Style::Bold.of(name)
    );
    let mut sections = vec![("Policy", group.summary.clone())];
    sections.extend(group.last_decision.as_deref().map(|it| {
        (
            "Decided",
            format!("{} {}", it.minute.clock(), words::decision(it)),
        )
    }));
    (heading, sections)
}

fn text(group: &Overview, (heading, mut sections): Opening) -> String {
    sections.extend(group.currency.as_ref().map(|it| {
        (
            "Cost",
            format!(
                "{} {it} this month, for managed servers",
                group.cost_this_month
            ),
        )
    }));
    sections.extend(group.notices());
    for server in &group.servers {
        let is_warned_of =
            |answer: &&String| group.warnings.iter().any(|it| it.text.contains(*answer));
        if let Some(answer) = server
            .waiting_for
            .as_ref()
            .filter(|answer| !is_warned_of(answer))
        {
            sections.push(("Waiting", format!("{}: {answer}", server.name)));
        }
    }
    let lines: String = sections
        .into_iter()
        .map(|(label, text)| labelled(label, &[text]))
        .collect();
    let template = group.settings.get("template");
    let is_spread = template.is_some_and(|it| !it["locations"][1].is_null());
    let servers = table(
        &[
            "SERVER",
            "OWNER",
            "PHASE",
            "HEALTH",
            "TYPE",
            "ADDRESS",
            "PAID UNTIL",
        ],
        group.servers.iter().map(|it| row(it, is_spread)),
    );
    format!("{heading}\n{lines}\n{servers}")
}

fn row(server: &ServerView, is_spread: bool) -> [String; 7] {
    let server_type = match (&server.server_type, &server.location) {
        (Some(server_type), Some(location)) if is_spread => format!("{server_type} in {location}"),
        (server_type, _) => server_type.clone().unwrap_or_default(),
    };
    [
        server.name.to_string(),
        if server.managed { "managed" } else { "own" }.into(),
        match &server.release {
            Some(release) => format!("{}, {release}", server.standing()),
            None => server.standing(),
        },
        server.health.to_string(),
        server_type,
        server
            .address()
            .map(|address| address.to_string())
            .unwrap_or_default(),
        server
            .paid_until
            .map(|time| time.minute().clock().to_string())
            .unwrap_or_default(),
    ]
}
