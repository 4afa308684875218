//! Settings that are valid in themselves, but not for the load balancer that the group has.

use tidemark_events::{Balancer, Mark, Metric, Preset, Problem, Settings};

use super::brings_its_rules;
use crate::Selector;

pub fn misfits(settings: &Settings, mark: &Mark, balancer: &Balancer) -> Vec<Problem> {
    let name = &balancer.name;
    let reads =
        |metric| !brings_its_rules(settings.preset) && settings.scale_out.iter().any(|rule| rule.metric == metric);
    let field = match settings.preset {
        Preset::Target => "target.metric",
        Preset::Usage => "usage.metric",
        _ => "scale_out",
    };
    let mut problems = Vec::new();
    if reads(Metric::Requests) && !balancer.counts_requests {
        let message =
            format!("{name} has no HTTP or HTTPS service, so it counts no requests; use connections, bandwidth or cpu");
        problems.push(Problem::new(field, message));
    }
    let template = settings.template.as_ref();
    if reads(Metric::Network)
        && (balancer.private_targets
            || template.is_some_and(|it| it.use_private_ip == Some(true) || it.public_ipv4 == Some(false)))
    {
        let message =
            format!("network covers only the public interface, and {name} uses private addresses; use bandwidth");
        problems.push(Problem::new(field, message));
    }
    let labels = template.map(|template| mark.added_to(&template.labels));
    let matches =
        |text: &&String| Selector::parse(text).zip(labels.as_ref()).is_some_and(|(it, labels)| it.matches(labels));
    if let Some(selector) = balancer.selectors.iter().find(matches) {
        let message = format!(
            "they match the selector \"{selector}\" of {name}, so a new server could never be drained; give the load \
             balancer a label of its own: label your servers lb={name}, target \"lb={name}\" in place of \"{selector}\", \
             and keep that label out of the template"
        );
        problems.push(Problem::new("template.labels", message));
    }
    problems
}
