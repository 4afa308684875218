//! From the keys that users write, in the file or through the API, to resolved settings.

pub mod change;
mod fit;
mod host;
mod metrics;
mod patch;
mod policy;
mod presets;
mod schedules;
pub mod suggest;
mod table;
mod template;

use tidemark_events::Amount;
use tidemark_events::Quantity;
use tidemark_events::{
    Allowance, Keys, Mode, Money, Preset, Probe, Problem, ProjectName, Settings, Span,
};

pub use fit::{
    misfits, nothing_left_to_wake, shared_balancer, unreadable_metrics, unswitchable_selector,
};
pub use host::HostNames;
pub use metrics::{IN_THE_FILE, KEYS_OF_A_URL, file_sources, undefined_sources};
pub use presets::values as preset_values;
pub use schedules::newly_passed;

pub use table::{Table, plain_address, read_keys};
pub use template::MOST_FIREWALLS;

use tidemark_engine::server::routing::selector::Selector;
use tidemark_engine::server::routing::selector::is_word;

pub const MOST_SERVERS: u32 = 1000;
pub const LONGEST_NAME: usize = 40;
const DAY: Span = Span::hours(24);

/// Group and project names end up in labels, server names and URLs.
pub fn is_valid_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME && is_word(name, "-_")
}

/// `earlier` settings keep their preset's values, so that a new release changes no running group.
pub fn resolve(
    keys: &Keys,
    projects: &[ProjectName],
    earlier: Option<&Settings>,
) -> Result<Settings, Vec<Problem>> {
    read_keys(&keys.0, |table| {
        let preset = table.choice("preset").unwrap_or(Preset::Balanced);
        let kept = earlier
            .filter(|earlier| earlier.preset == preset)
            .map(|earlier| earlier.preset_values.clone());
        let values = kept.unwrap_or_else(|| presets::values(preset));
        let (min, max) = range(table);
        let busy = metrics::busy(table);
        let usual_drain = if busy.is_some() {
            Span::hours(1)
        } else {
            Span::minutes(1)
        };
        let (load_balancer, members) = membership(table);
        let (memory_port, queries) = metrics::read(table);
        let mut settings = Settings {
            project: project(table, projects),
            mode: table.choice("mode").unwrap_or(Mode::Observe),
            load_balancer,
            members,
            seed: table.text("seed"),
            min,
            max,
            preset,
            requests_per_server: policy::requests_per_server(table),
            scale_out: Vec::new(),
            scale_in: Vec::new(),
            cooldown: table
                .span("cooldown", Span(0)..=DAY)
                .unwrap_or(values.cooldown),
            warm_up: table
                .span("warm_up", Span(0)..=DAY)
                .unwrap_or(values.warm_up),
            rate_cap: allowance(table, "rate_cap", values.rate_cap, |it| {
                it.quantity("servers")
            }),
            cost_guard: allowance(table, "cost_guard", values.cost_guard, |it| {
                it.count("servers", 1..=100_000).map(Quantity::Servers)
            }),
            monthly_ceiling: monthly_ceiling(table),
            drain_window: table
                .span("drain_window", Span(0)..=DAY)
                .unwrap_or(usual_drain),
            readiness_deadline: table
                .span("readiness_deadline", Span::minutes(1)..=DAY)
                .unwrap_or(Span::minutes(15)),
            heal_after: table
                .span("heal_after", Span::minutes(1)..=DAY)
                .unwrap_or(Span::minutes(3)),
            ready: probe(table, "ready"),
            drain: probe(table, "drain"),
            schedules: schedules::read(table, max),
            template: template::read(table),
            memory_port,
            queries,
            preset_values: values,
            auto: None,
            scale_in_step: table.quantity("scale_in_step"),
            wake_above: table
                .amount("wake_above", Amount(0)..=policy::LARGEST)
                .unwrap_or_default(),
            busy,
            ephemeral: table.flag("ephemeral").unwrap_or(false),
            reuse: table.flag("reuse").unwrap_or(false),
            queue: None,
        };
        if settings.reuse && !settings.ephemeral {
            table.refuse("reuse", "rebuilds servers that have switched themselves off; set ephemeral = true, or leave reuse out");
        }
        if settings.reuse && settings.load_balancer.is_some() {
            table.refuse("reuse", "is for servers that fetch their own work; use members in place of load_balancer, or leave reuse out");
        }
        (settings.scale_out, settings.scale_in) = policy::rules(table, &mut settings);
        if !settings.scale_out.is_empty()
            && let Some(problem) = fit::nothing_to_wake(&settings, settings.load_balancer.is_some())
        {
            table.refuse(&problem.field, problem.message);
        }
        if table.has("hooks") {
            table.refuse("hooks", "run programs, so only the configuration file can set them; edit the file, and send SIGHUP");
        }
        if settings.mode == Mode::Live && !table.has("template") {
            table.refuse(
                "template",
                "is needed to go live; add one with at least an image, such as image = \
                 \"debian-13\"",
            );
        }
        settings
    })
}

fn project(table: &Table<'_>, projects: &[ProjectName]) -> ProjectName {
    let valid = format!(
        "one of {}",
        projects
            .iter()
            .map(|name| &**name)
            .collect::<Vec<_>>()
            .join(", ")
    );
    if !table.has("project") && projects.len() != 1 {
        table.refuse(
            "project",
            format!("is needed where there are several projects; use {valid}"),
        );
    }
    let named = table.get("project", &valid, |value| {
        projects.iter().find(|name| value.as_str() == Some(name))
    });
    named.or(projects.first()).cloned().unwrap_or_default()
}

fn range(table: &Table<'_>) -> (u32, u32) {
    let [min, max] = [("min", 0, 2), ("max", 1, 5)].map(|(key, least, default)| {
        if table.has(key) {
            table.count(key, least..=MOST_SERVERS)
        } else {
            Some(default)
        }
    });
    if let (Some(min), Some(max)) = (min, max)
        && min > max
    {
        let key = if table.has("min") { "min" } else { "max" };
        table.refuse(
            key,
            format!("min ({min}) is above max ({max}); lower min or raise max"),
        );
    }
    (min.unwrap_or(1), max.unwrap_or(MOST_SERVERS))
}

fn membership(table: &Table<'_>) -> (Option<String>, Option<String>) {
    match (table.has("load_balancer"), table.has("members")) {
        (false, false) => table.refuse(
            "load_balancer",
            "is missing; name one, or set members = \"role=worker\" for a group without a load balancer",
        ),
        (true, true) => table.refuse(
            "members",
            "cannot be combined with load_balancer; keep one of them",
        ),
        _ => {}
    }
    (table.text("load_balancer"), selector(table, "members"))
}

fn selector(table: &Table<'_>, key: &'static str) -> Option<String> {
    table.get(key, "a label selector such as \"role=worker\"", |value| {
        table::text(value).filter(|text| Selector::parse(text).is_some())
    })
}

/// A field that is left out keeps the preset's value.
fn allowance(
    table: &Table<'_>,
    key: &'static str,
    default: Option<Allowance>,
    servers: fn(&Table<'_>) -> Option<Quantity>,
) -> Option<Allowance> {
    const EXAMPLE: &str = "{ servers = 1, within = \"5m\" }";
    if table.is_off(key) {
        return None;
    }
    let Some(fields) = table.table(key, &format!("{EXAMPLE}, or \"off\"")) else {
        return default;
    };
    if default.is_none() {
        fields.require(&["servers", "within"], EXAMPLE);
    }
    let servers = servers(&fields).or(default.map(|it| it.servers));
    let within = fields
        .span("within", Span::minutes(1)..=Span::hours(31 * 24))
        .or(default.map(|it| it.within));
    Some(Allowance {
        servers: servers?,
        within: within?,
    })
}

fn monthly_ceiling(table: &Table<'_>) -> Option<Money> {
    let key = "monthly_ceiling";
    if table.is_off(key) {
        return None;
    }
    table.get(key, "a sum above 0, such as 200, or \"off\"", |value| {
        Money::parse(&table::text(value)?).filter(|sum| *sum > Money::default())
    })
}

fn probe(table: &Table<'_>, key: &'static str) -> Option<Probe> {
    if table.is_off(key) {
        return None;
    }
    let example = format!("{{ port = 8080, path = \"/{key}\" }}");
    probe_of(&table.table(key, &example)?, &example)
}

fn probe_of(fields: &Table<'_>, example: &str) -> Option<Probe> {
    fields.require(&["port", "path"], example);
    let is_path = |path: &String| {
        path.starts_with('/')
            && path
                .chars()
                .all(|it| it.is_ascii_graphic() && !"\"<>\\`#".contains(it))
    };
    let path = fields.get(
        "path",
        "a path that starts with / and has no spaces",
        |value| table::text(value).filter(is_path),
    );
    Some(Probe {
        port: fields.port("port")?,
        path: path?,
    })
}
