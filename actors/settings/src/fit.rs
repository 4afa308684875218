//! Settings that are valid in themselves, but not for the load balancer that the group has.

use tidemark_events::{Balancer, Metric, Owner, Preset, Problem, Settings};

use tidemark_engine::Group;
use tidemark_engine::rules::selector::Selector;

pub fn misfits(settings: &Settings, owner: &Owner, balancer: &Balancer) -> Vec<Problem> {
    unreadable_metrics(settings, balancer)
        .into_iter()
        .chain(undrainable_labels(settings, owner, balancer))
        .collect()
}

pub fn unreadable_metrics(settings: &Settings, balancer: &Balancer) -> Vec<Problem> {
    let name = &balancer.name;
    let reads = |metric| {
        !settings.preset.brings_its_rules()
            && settings.scale_out.iter().any(|rule| rule.metric == metric)
    };
    let field = match settings.preset {
        Preset::Target => "target.metric",
        Preset::Usage => "usage.metric",
        _ => "scale_out",
    };
    let mut problems = Vec::new();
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

pub fn undrainable_labels(
    settings: &Settings,
    owner: &Owner,
    balancer: &Balancer,
) -> Option<Problem> {
    let (name, labels) = (
        &balancer.name,
        owner.added_to(&settings.template.as_ref()?.labels),
    );
    let selector = balancer
        .selectors
        .iter()
        .find(|text| Selector::parse(text).is_some_and(|it| it.matches(&labels)))?;
    let message = format!(
        "they match the selector \"{selector}\" of {name}, so a new server could never be \
         drained; give the load balancer a label of its own: label your servers lb={name}, target \
         \"lb={name}\" in place of \"{selector}\", and keep that label out of the template"
    );
    Some(Problem::new("template.labels", message))
}

/// Two groups behind one load balancer would each count the other's servers as their user's.
pub fn shared_balancer(group: &Group, others: &[Group]) -> Option<Problem> {
    let id = |group: &Group| group.cloud.balancer.as_ref().map(|balancer| balancer.id);
    let other = others
        .iter()
        .find(|it| it.name() != group.name() && id(it).is_some() && id(it) == id(group))?;
    let message = format!(
        "is already that of the group {}; each group needs its own",
        other.name()
    );
    Some(Problem::new("load_balancer", message))
}
