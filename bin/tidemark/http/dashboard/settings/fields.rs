//! The keys that have a field of their own.

pub(super) struct Section {
    pub title: &'static str,
    /// Each key, and what it means.
    pub keys: &'static [(&'static str, &'static str)],
    pub list: Option<&'static List>,
}

/// A key whose value is a list of tables, with a row of fields for each.
pub(super) struct List {
    pub key: &'static str,
    pub noun: &'static str,
    pub about: &'static str,
    /// Each key of a row, and an example.
    pub columns: &'static [(&'static str, &'static str)],
}

pub(super) const MORE: &str = "more";
const PRESETS_WITH_KEYS: [&str; 4] = ["auto", "queue", "target", "usage"];

const SCHEDULES: List = List {
    key: "schedules",
    noun: "schedule",
    about: "Give cron or at, a duration, and servers to raise the floor or max to lower the ceiling.",
    columns: &[
        ("cron", "0 9 * * MON-FRI"),
        ("at", "2027-03-01 18:00"),
        ("timezone", "UTC"),
        ("duration", ""),
        ("servers", ""),
        ("max", ""),
        ("lead", "5m"),
    ],
};

const FALLBACKS: List = List {
    key: "template.fallback",
    noun: "fallback",
    about: "Fallbacks are tried in turn when there is no stock. Give a type, a location or both.",
    columns: &[("server_type", ""), ("location", "")],
};

pub(super) const SECTIONS: [Section; 5] = [
    Section {
        title: "Size and policy",
        keys: &[
            ("mode", "Only live creates and deletes."),
            ("preset", "How the size follows the load."),
            ("min", "The fewest servers, yours included."),
            ("max", "The most servers."),
            ("auto.metric", "What is forecast."),
            ("auto.limit", "The most for one server."),
            ("auto.allowance", "Percent of minutes above it."),
            ("queue.metric", "What counts the jobs."),
            ("queue.per_server", "Jobs for one server."),
            ("queue.spare", "Servers kept ready."),
            ("queue.delay", "How long a need must last."),
            ("target.metric", "What is kept level."),
            ("target.value", "The aim for one server."),
            ("usage.metric", "What is watched."),
            ("usage.target", "The aim for one server."),
            (
                "requests_per_server",
                "Requests a second that fill one server.",
            ),
        ],
        list: None,
    },
    Section {
        title: "Pace and limits",
        keys: &[
            ("cooldown", "From a change to a scale-in."),
            ("warm_up", "Until a new server counts."),
            ("scale_in_step", "Servers that go together."),
            ("drain_window", "For a server's last requests."),
            ("rate_cap", "How fast the group grows, or off."),
            ("cost_guard", "How many servers are created, or off."),
            ("monthly_ceiling", "What a month may cost, or off."),
        ],
        list: None,
    },
    Section {
        title: "New servers",
        keys: &[
            ("template.image", "A name, or a snapshot's id."),
            (
                "template.image_selector",
                "Or the newest snapshot with these labels.",
            ),
            ("template.server_type", "Empty follows the seed."),
            ("template.location", "Empty follows the seed."),
            ("template.primary_ips", "The labels of a pool of addresses."),
            (
                "template.keep_fallbacks",
                "With true, fallbacks are not exchanged for cheaper servers.",
            ),
        ],
        list: Some(&FALLBACKS),
    },
    Section {
        title: "Workers",
        keys: &[
            (
                "metrics",
                "Your own numbers. Only the file can name a command or a URL.",
            ),
            ("busy", "How a server's jobs are counted, or off."),
            (
                "ephemeral",
                "With true, a server switches off after its job.",
            ),
            ("reuse", "With true, a server is rebuilt for the next job."),
        ],
        list: None,
    },
    Section {
        title: "Schedules",
        keys: &[],
        list: Some(&SCHEDULES),
    },
];

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    SECTIONS.iter().flat_map(|it| it.keys).map(|it| it.0)
}

pub(super) fn lists() -> impl Iterator<Item = &'static List> {
    SECTIONS.iter().filter_map(|it| it.list)
}

/// The preset under which alone its field is shown.
pub(super) fn preset_of(key: &str) -> Option<&str> {
    key.split_once('.')
        .map(|it| it.0)
        .filter(|it| PRESETS_WITH_KEYS.contains(it))
}

impl List {
    /// As a problem names it too.
    pub fn field(&self, row: usize, column: &str) -> String {
        format!("{}[{row}].{column}", self.key)
    }
}
