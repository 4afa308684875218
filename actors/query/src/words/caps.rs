//! Caps, and what they withhold.

use tidemark_events::{Cap, CapTest, HoldBack, Minute, Money};

pub fn cap_name(cap: Cap) -> &'static str {
    match cap {
        Cap::Max => "max",
        Cap::TargetLimit => "the load balancer's target limit",
        Cap::RateCap => "the rate cap",
        Cap::CostGuard => "the cost guard",
        Cap::MonthlyCeiling => "the monthly ceiling",
        Cap::MaxServers => "the project's max_servers",
        Cap::NoStock => "lack of stock",
        Cap::Quota => "a Hetzner quota",
        Cap::Rejected => "a create that Hetzner rejected",
        Cap::FailedBoots => "the back-off after failed boots",
        Cap::Template => "a template that cannot be used yet",
        Cap::Hook => "a failing hook",
        Cap::PrimaryIps => "the pool of Primary IPs",
        Cap::OffHours => "the off hours",
    }
}

fn cap_numbers(
    cap: Cap,
    servers: Option<(u32, u32)>,
    money: Option<(Money, Money)>,
    frees_at: Option<Minute>,
) -> String {
    let servers = servers.map(|(used, limit)| format!("{used} of {limit} used"));
    let money = money.map(|(spent, ceiling)| format!("{spent} of {ceiling} spent"));
    let frees = frees_at.map(|at| {
        if money.is_some() {
            format!("frees {at}")
        } else if cap.is_backoff() {
            format!("tried again at {}", at.clock())
        } else {
            format!("frees at {}", at.clock())
        }
    });
    let parts: Vec<String> = servers.into_iter().chain(money).chain(frees).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", parts.join(", "))
    }
}

pub fn cap_test(test: &CapTest) -> String {
    let frees_at = test.frees_at.filter(|_| test.withheld > 0);
    let numbers = cap_numbers(
        test.cap,
        test.used.zip(test.limit),
        test.spent.zip(test.ceiling),
        frees_at,
    );
    format!(
        "{}{numbers} withholds {}",
        cap_name(test.cap),
        test.withheld
    )
}

/// A cap that the decision fills is shown full, as its hold-back shows it.
pub(super) fn cap_after(test: &CapTest, granted: u32) -> String {
    let granted = if test.withheld > 0 { granted } else { 0 };
    cap_test(&CapTest {
        used: test.used_after(granted),
        ..test.clone()
    })
}

pub fn hold_back(it: &HoldBack) -> String {
    let numbers = cap_numbers(
        it.cap,
        it.used.zip(it.limit),
        it.spent.zip(it.ceiling),
        it.frees_at,
    );
    let detail = it
        .detail
        .as_ref()
        .map(|detail| format!(": {}", super::reason(detail)))
        .unwrap_or_default();
    let HoldBack {
        needed,
        size,
        asked,
        granted,
        ..
    } = it;
    format!(
        "held back by {}{numbers}: needs {needed}, has {size}, asked for {asked}, granted \
         {granted}{detail}",
        cap_name(it.cap)
    )
}
