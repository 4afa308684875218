use tidemark_engine::fleet::spread;
use tidemark_events::Quantity;
use tidemark_events::{Allowance, Metric, Rule};

use super::{counted, figure, list};
use tidemark_engine::Group;

pub fn allowance(allowance: Option<Allowance>) -> String {
    allowance.map_or("off".into(), |it| {
        format!("{} in {}", quantity(it.servers), it.within)
    })
}

fn quantity(quantity: Quantity) -> String {
    match quantity {
        Quantity::Servers(servers) => counted(servers, "server"),
        Quantity::Percent(_) => format!("{quantity} of its size"),
    }
}

/// The group's range, when it adds, when it removes, and what it does at each end.
pub fn summary(group: &Group) -> String {
    let settings = group.settings();
    let (min, max) = (settings.min, settings.max);
    let range = if min == max {
        format!("exactly {}", counted(min, "server"))
    } else {
        format!("{min} to {max} servers")
    };
    let adds = list(
        group
            .setup()
            .scale_out_rules()
            .map(|rule| condition(rule, "above")),
        "or",
    );
    let pace = settings
        .rate_cap
        .map(|cap| format!(", at most {}", allowance(Some(cap))))
        .unwrap_or_default();
    let step = match settings.scale_in_step {
        None | Some(Quantity::ONE) => "one".into(),
        Some(step) => format!("up to {}", quantity(step)),
    };
    let spread = match spread::locations(group.settings()) {
        [] | [_] => String::new(),
        several => format!(" It spreads its servers over {}.", list(several, "and")),
    };
    let removes = match list(
        group
            .setup()
            .scale_in_rules()
            .map(|rule| condition(rule, "below")),
        "and",
    ) {
        none if none.is_empty() => {
            "It has no scale-in rule, so it never shrinks by itself.".to_owned()
        }
        rules => format!(
            "It removes {step} when {rules}, and nothing has changed for {}.",
            settings.cooldown
        ),
    };
    let policy = match (settings.auto, &settings.queue) {
        (Some(auto), _) => format!(
            "It adds servers when its forecast needs them to keep {} in all but \
             {}% of minutes{pace}. It removes those that it does not need just before their paid \
             hour ends.",
            super::forecast::limit(settings, auto),
            auto.allowance
        ),
        (None, Some(queue)) => super::queue::policy(queue),
        (None, None) => format!("It adds servers when {adds}{pace}. {removes}"),
    };
    let zero = match (min, super::what_wakes(group)) {
        _ if settings.queue.is_some() => String::new(),
        (0, Some(wakes)) => format!(
            " With no server it wakes as soon as {wakes}; its last server goes only after a whole scale-in window with no reason to wake."
        ),
        (0, None) => " With no server, only a schedule or an order wakes it.".into(),
        _ => String::new(),
    };
    let busy = if settings.busy.is_some() {
        " Scale-in takes only idle servers, as their paid hour ends."
    } else {
        ""
    };
    let ephemeral = if settings.reuse {
        " A server that switches itself off is rebuilt for another job, or deleted as its paid hour ends."
    } else if settings.ephemeral {
        " A server that switches itself off is deleted, and replaced if needed."
    } else {
        ""
    };
    let below = if min == 0 {
        ""
    } else {
        ", and below that it adds at once"
    };
    let dropped = match (group.setup().drops_requests(), settings.auto) {
        (false, _) => "",
        (true, None) => " Nothing counts its requests, so the preset's requests rules are dropped.",
        (true, Some(_)) => " Nothing counts its requests, so it goes by the CPU alone.",
    };
    format!(
        "Keeps {range}. {policy} At {max} it stops adding and records what it holds back; at \
         {min} it stops removing{below}.{zero}{busy}{ephemeral}{spread}{dropped}"
    )
}

fn condition(rule: &Rule, side: &str) -> String {
    let each = if matches!(rule.metric, Metric::Cpu | Metric::Memory) {
        ""
    } else {
        " per server"
    };
    let averaged = if rule.smoothed {
        ", averaged over two minutes,"
    } else {
        ""
    };
    let threshold = figure(&rule.metric, rule.threshold);
    let stays = if matches!(rule.metric, Metric::Requests | Metric::Connections) {
        "stay"
    } else {
        "stays"
    };
    format!(
        "{}{averaged} {stays} {side} {threshold}{each} for {}",
        rule.metric,
        counted(rule.minutes, "minute")
    )
}
