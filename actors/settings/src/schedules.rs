//! The `schedules` list.

use tidemark_events::{Minute, Problem, Schedule, Settings, Span, Start, TypedDate};

use super::table::text;
use super::{DAY, MOST_SERVERS, Table};
use crate::suggest::suggestion;
use tidemark_engine::size::cron;
use tidemark_engine::size::schedule::{passed, upcoming};
use tidemark_engine::size::zones::{self, Zone};

const EXAMPLE: &str =
    "{ cron = \"0 9 * * MON-FRI\", timezone = \"Europe/Berlin\", duration = \"8h\", servers = 4 }";
const MOST_SCHEDULES: usize = 100;

pub(super) fn read(table: &Table<'_>, max: u32) -> Vec<Schedule> {
    table
        .tables("schedules", EXAMPLE, MOST_SCHEDULES)
        .iter()
        .filter_map(|fields| schedule(fields, max))
        .collect()
}

/// The schedules that a change brings in although they are over already.
pub fn newly_passed(old: &Settings, new: &Settings, minute: Minute) -> Vec<Problem> {
    let problem = |(index, schedule): (usize, &Schedule)| {
        let date = passed(schedule, minute).filter(|_| !old.schedules.contains(schedule))?;
        let message = format!(
            "the schedule of {} has passed, so it would never apply; give a date that is yet to \
             come, or remove it",
            date.minute()
        );
        Some(Problem::new(format!("schedules[{index}].at"), message))
    };
    let schedules = new.schedules.iter().enumerate();
    schedules.filter_map(problem).collect()
}

fn schedule(fields: &Table<'_>, max: u32) -> Option<Schedule> {
    fields.require(&["duration"], EXAMPLE);
    match (fields.has("servers"), fields.has("max")) {
    (true, true) => fields.refuse("max", "cannot be combined with servers; a schedule either raises the floor or lowers the ceiling, so write two"),
    (false, false) => fields.refuse("servers", format!("is missing; write it as in {EXAMPLE}, or set max = 0 for off hours")),
    _ => {}
}
    let duration = fields.span("duration", Span::minutes(1)..=Span::hours(366 * 24));
    let lead = fields
        .span("lead", Span(0)..=DAY)
        .unwrap_or(Span::minutes(5));
    let servers = fields.count("servers", 1..=MOST_SERVERS);
    if let Some(servers) = servers.filter(|servers| *servers > max) {
        fields.refuse(
            "servers",
            format!(
                "{servers} is above max ({max}); raise max, lower servers, or remove the schedule"
            ),
        );
    }
    let ceiling = fields.count("max", 0..=MOST_SERVERS);
    if ceiling.is_some() && duration.is_some_and(|it| it.whole_minutes() <= lead.whole_minutes()) {
        fields.refuse("lead", format!("is {lead}, which lifts this schedule's max before it begins; make lead shorter than duration"));
    }
    let schedule = Schedule {
        start: start(fields)?,
        duration: duration?,
        servers: servers.or(ceiling.and(Some(0)))?,
        lead,
        max: ceiling,
    };
    if matches!(schedule.start, Start::Cron { .. }) && upcoming(&schedule, Minute(0)).is_none() {
        fields.refuse("cron", "never fires; check its day and month");
    }
    Some(schedule)
}

fn start(fields: &Table<'_>) -> Option<Start> {
    let zone = zone(fields);
    match (fields.has("cron"), fields.has("at")) {
        (true, false) => {
            let valid =
                "five fields (minute, hour, day, month, weekday), such as \"0 9 * * MON-FRI\"";
            let pattern = fields.get("cron", valid, |value| {
                text(value).filter(|pattern| cron(pattern).is_some())
            })?;
            return Some(Start::Cron {
                pattern,
                timezone: zone.unwrap_or(Zone::UTC).name().into(),
            });
        }
        (false, true) => match fields.get(
            "at",
            "a date and time, year first, such as \"2027-03-01 18:00\"",
            |it| TypedDate::parse(&text(it)?),
        )? {
            TypedDate::Zoned(time) => return Some(Start::At(time)),
            TypedDate::Local(local) if fields.has("timezone") => {
                return zone?.instant(local).map(Start::At);
            }
            TypedDate::Local(_) => fields.refuse(
                "at",
                "has no zone; end it with Z or an offset, or add a timezone",
            ),
        },
        (true, true) => fields.refuse("at", "cannot be combined with cron; keep one of them"),
        (false, false) => fields.refuse(
            "cron",
            "is missing; a schedule needs `cron`, or a single date in `at`",
        ),
    }
    None
}

fn zone(fields: &Table<'_>) -> Option<Zone> {
    let typed = fields.text("timezone")?;
    let zone = Zone::named(&typed.replace(' ', "_"));
    if zone.is_none() {
        let all = zones::names();
        let names = || all.iter().map(String::as_str);
        let city = format!("/{}", typed.to_lowercase().replace(' ', "_"));
        let of_city = names().find(|name| name.to_lowercase().ends_with(&city));
        let hint = suggestion(of_city.unwrap_or(&typed), names());
        fields.refuse(
            "timezone",
            format!("{typed:?} is not an IANA time zone{hint}"),
        );
    }
    zone
}
