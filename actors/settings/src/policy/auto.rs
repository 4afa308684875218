//! The `auto` policy. Its rules never fire. They say what is read, what can go stale, and what must
//! be measured for a removal.

use tidemark_events::{Amount, Auto, Metric, Rule, Settings};

use super::{LARGEST, Table, metric, of_cpu_and_requests};

const WINDOW_MINUTES: u32 = 3;

pub(super) fn read(table: &Table<'_>, settings: &mut Settings) -> Vec<Rule> {
    let fields = table.table("auto", "{ limit = 90, allowance = 0.1 }");
    let named = fields.as_ref().and_then(|it| metric(it, settings));
    let metric = named.clone().unwrap_or(Metric::Cpu);
    let limits = match (&metric, &fields) {
        (Metric::Cpu, Some(fields)) if named.is_none() && fields.has("metric") => {
            Amount(1)..=LARGEST
        }
        (Metric::Cpu, _) | (_, None) => Amount::whole(10)..=Amount::whole(100),
        (Metric::Memory, Some(fields)) => {
            fields.refuse("metric", "memory does not move to other servers, so it cannot size a forecast; use the usage preset");
            Amount(1)..=LARGEST
        }
        (_, Some(fields)) => {
            fields.require(
                &["limit"],
                &format!("{{ metric = \"{metric}\", limit = 2000 }}, the most for one server"),
            );
            Amount(1)..=LARGEST
        }
    };
    let amount = |key, range| fields.as_ref()?.amount(key, range);
    let limit = amount("limit", limits).unwrap_or(Amount::whole(90));
    let allowance = amount("allowance", Amount(1)..=Amount::whole(10)).unwrap_or(Amount(100));
    settings.auto = Some(Auto { limit, allowance });
    match metric {
        Metric::Cpu => of_cpu_and_requests(settings, limit, WINDOW_MINUTES),
        metric => vec![Rule {
            metric,
            threshold: limit,
            minutes: WINDOW_MINUTES,
            smoothed: false,
        }],
    }
}
