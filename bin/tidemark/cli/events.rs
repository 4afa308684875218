use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tidemark_events::{Record, Seq};
use tidemark_query::clock::first_since;
use tidemark_query::filter::Filter;
use tidemark_query::replay;
use tidemark_query::words::{event_type, is_noteworthy, sentence};
use tidemark_store::{Error, Log, commits};

use super::place::Place;
use super::source::{self, RETRY_PAUSE, Source};
use super::{Common, output};
use crate::terminal::Style;

/// Print the log, one event a line
#[derive(Args)]
#[command(after_help = "Example: tidemark events --group web --type decided --since \"2h ago\"")]
pub struct Events {
    #[command(flatten)]
    flags: Flags,
    /// Wait for more, also across restarts of the daemon
    #[arg(long, short)]
    follow: bool,
}

/// Follow the log from its newest event
#[derive(Args)]
#[command(after_help = "Example: tidemark tail --type decided,server_deleted")]
pub struct Tail {
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
struct Flags {
    /// Only this group's events
    #[arg(long, short)]
    group: Option<String>,
    /// Only these types; repeat it, or separate them with commas
    #[arg(
        long = "type",
        short,
        value_name = "TYPE",
        value_delimiter = ',',
        value_parser = event_type,
    )]
    types: Vec<&'static str>,
    /// Start after this sequence number, or at this time
    #[arg(long, value_name = "SEQ|TIME")]
    since: Option<String>,
}

impl Events {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        self.flags.print(common, self.follow, |_| 1)
    }
}

impl Tail {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        self.flags.print(common, true, |log| log.head().max(1))
    }
}

impl Flags {
    fn print(&self, common: &Common, follow: bool, start: fn(&dyn Log) -> Seq) -> Result<()> {
        let place = Place::of(common)?;
        let mut source = Source::at(&place)?;
        if let Some(name) = self.group.as_deref().filter(|name| {
            place
                .config()
                .is_none_or(|it| !it.plan.groups.contains_key(&(*name).into()))
        }) {
            let state = replay::state(&*source.log, None)?;
            if !state.forgotten_groups.contains(&name.into()) {
                source::group(&state, name)?;
            }
        }
        let mut next = match self
            .since
            .as_deref()
            .map(|since| (since, since.parse::<Seq>()))
        {
            None => start(&*source.log),
            Some((_, Ok(seq))) if seq > source.log.head() => {
                return Err(crate::Misuse(format!(
                    "the log ends at event {}, before {seq}",
                    source.log.head()
                ))
                .into());
            }
            Some((_, Ok(seq))) => seq.saturating_add(1),
            Some((time, Err(_))) => first_since(&*source.log, source.time(time)?)?,
        };
        let mut was_connected = true;
        loop {
            let is_connected = match self.print_from(&mut next, &*source.log, common) {
                Err(error) if error.downcast_ref().is_some_and(Error::is_silence) => false,
                Ok(()) if follow => source.is_running,
                outcome => return outcome,
            };
            match (
                std::mem::replace(&mut was_connected, is_connected),
                is_connected,
            ) {
                (true, false) => note!(
                    "The daemon or its log does not answer. Waiting; no event will be missed."
                ),
                (false, true) => note!("The daemon answers again."),
                _ => {}
            }
            std::thread::sleep(if is_connected {
                RETRY_PAUSE
            } else {
                Duration::from_secs(1)
            });
            // Asking the daemon past its head is how its newer head is learnt.
            if !is_connected || source.log.read(next).is_err() {
                source = match Source::at(&place) {
                    Err(error) if follow && error.is_silence() => source,
                    reopened => reopened?,
                };
            }
        }
    }

    fn print_from(&self, next: &mut Seq, log: &dyn Log, common: &Common) -> Result<()> {
        let filter = Filter {
            groups: (self.group.clone()).map(|it| vec![it]),
            types: self.types.clone(),
        };
        let mut out = BufWriter::new(io::stdout().lock());
        for commit in commits(log, *next) {
            let commit = commit?;
            for record in commit
                .records()
                .filter(|record| record.seq >= *next && filter.admits(record))
            {
                let text = if common.wants_json() {
                    serde_json::to_string(&tidemark_query::json::record(&record))?
                } else {
                    line(&record)
                };
                output::line(&mut out, &text)?;
            }
            *next = commit.next();
        }
        Ok(out.flush()?)
    }
}

fn line(record: &Record<'_>) -> String {
    let subject = record.subject().unwrap_or("-");
    let style = if is_noteworthy(record.event) {
        Style::BoldCyan
    } else {
        Style::Dim
    };
    let kind = style.of(format!("{:<19}", record.event.kind()));
    format!(
        "{:>7} {} {subject} {kind} {}",
        record.seq,
        Style::Dim.of(record.at),
        sentence(record.event)
    )
}
