//! Settings that are valid in themselves, but not for the load balancer that the group has.

use tidemark_events::{Balancer, Metric, Minute, Owner, Preset, Problem, Settings};

use tidemark_engine::Group;
use tidemark_engine::server::routing::labels::{self, Unswitchable};
use tidemark_engine::size::schedule;

pub fn misfits(settings: &Settings, owner: &Owner, balancer: &Balancer) -> Vec<Problem> {
    unreadable_metrics(settings, balancer)
        .into_iter()
        .chain(unswitchable_selector(settings, owner, balancer))
        .collect()
}

pub fn unreadable_metrics(settings: &Settings, balancer: &Balancer) -> Vec<Problem> {
    let name = &balancer.name;
    let reads = |metric| {
        !settings.has_its_presets_rules()
            && settings.scale_out.iter().any(|rule| rule.metric == metric)
    };
    let field = match settings.preset {
        Preset::Target => "target.metric",
        Preset::Usage => "usage.metric",
        Preset::Auto => "auto.metric",
        Preset::Queue => "queue.metric",
        _ => "scale_out",
    };
    let mut problems = Vec::from_iter(nothing_to_wake(settings, balancer.counts_requests));
    if reads(Metric::Requests) && !balancer.counts_requests {
        let message = format!(
            "{name} has no HTTP or HTTPS service, so it counts no requests; use connections, \
             bandwidth or cpu"
        );
        problems.push(Problem::new(field, message));
    }
    let template = settings.template.as_ref();
    if reads(Metric::Network)
        && (balancer.private_targets
            || template
                .is_some_and(|it| it.use_private_ip == Some(true) || it.public_ipv4 == Some(false)))
    {
        let message = format!(
            "network covers only the public interface, and {name} uses private addresses; use \
             bandwidth"
        );
        problems.push(Problem::new(field, message));
    }
    problems
}

/// An empty group has no CPU to read, so it would stay empty for ever.
pub(crate) fn nothing_to_wake(settings: &Settings, counts_requests: bool) -> Option<Problem> {
    let is_read = |metric: &Metric| *metric != Metric::Requests || counts_requests;
    let reads_a_total = settings
        .scale_out
        .iter()
        .any(|it| settings.is_total(&it.metric) && is_read(&it.metric));
    if settings.min > 0 || reads_a_total || settings.schedules.iter().any(|it| it.servers > 0) {
        return None;
    }
    let message = "is 0, and nothing could wake the group; scale out on a total, such as a query that is not \
                   per_server or a load balancer's requests or connections, or add a schedule with servers, or set min = 1";
    Some(Problem::new("min", message))
}

/// Settings that only their passed schedules could have woken. They were valid once, so this is
/// asked of new settings alone: it must never keep a daemon from starting.
pub fn nothing_left_to_wake(
    settings: &Settings,
    counts_requests: bool,
    minute: Minute,
) -> Option<Problem> {
    if settings.min > 0 {
        return None;
    }
    let mut left = settings.clone();
    left.schedules
        .retain(|it| schedule::passed(it, minute).is_none());
    let [was_stuck, is_stuck] =
        [settings, &left].map(|it| nothing_to_wake(it, counts_requests).is_some());
    let message = "is 0, and nothing could wake the group, since its schedules with servers have \
                   passed; add one that is yet to come, or set min = 1";
    (is_stuck && !was_stuck).then(|| Problem::new("min", message))
}

pub fn unswitchable_selector(
    settings: &Settings,
    owner: &Owner,
    balancer: &Balancer,
) -> Option<Problem> {
    let template = settings.template.as_ref()?;
    let Unswitchable(selector) = labels::joining(&template.labels, owner, balancer).err()?;
    let name = &balancer.name;
    let message = format!(
        "the selector \"{selector}\" of {name} matches a new server even with the template's \
         labels taken off, so it would get traffic while it boots and could never be drained; \
         target a label such as \"role=web\" instead, and put that label in the template"
    );
    Some(Problem::new("template.labels", message))
}

/// Two groups behind one load balancer would each count the other's servers as their user's.
pub fn shared_balancer(group: &Group, others: &[Group]) -> Option<Problem> {
    let id = |group: &Group| group.setup().balancer.as_ref().map(|balancer| balancer.id);
    let other = others
        .iter()
        .find(|it| it.name() != group.name() && id(it).is_some() && id(it) == id(group))?;
    let message = format!(
        "is already that of the group {}; each group needs its own",
        other.name()
    );
    Some(Problem::new("load_balancer", message))
}
