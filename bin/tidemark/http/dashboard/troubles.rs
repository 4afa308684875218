//! Is anything wrong, why, and what is to be done?

use maud::{Markup, Render, html};
use tidemark_events::{Cap, Mode};
use tidemark_query::overview::{Delay, Overview};
use tidemark_query::trouble::{Kind, Trouble};
use tidemark_query::words::{counted, list};

use super::labels::{self, minute_link};
use super::prose::prose;

const CONSOLE: &str = "https://console.hetzner.com/";

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    BelowFloor,
    NotWorking,
    HeldBack,
    Warned,
    Late,
    Fine,
}

impl Condition {
    pub fn of(group: &Overview) -> Self {
        if group.mode != Mode::Observe
            && group.last_decision.is_some()
            && group.size < group.floor.min(group.max)
        {
            return Self::BelowFloor;
        }
        let worst = group
            .troubles
            .iter()
            .map(|it| Self::of_trouble(it.kind))
            .min();
        worst.unwrap_or(if group.delays.is_empty() {
            Self::Fine
        } else {
            Self::Late
        })
    }

    fn of_trouble(kind: Kind) -> Self {
        match kind {
            Kind::BackingOff(_) | Kind::HeldBack(_) | Kind::Paused => Self::HeldBack,
            Kind::Brake | Kind::Overloaded | Kind::Stale(_) => Self::NotWorking,
            kind if kind <= Kind::Template => Self::NotWorking,
            _ => Self::Warned,
        }
    }

    fn tone(self) -> &'static str {
        match self {
            Self::BelowFloor => "bad solid",
            Self::NotWorking => "bad",
            Self::HeldBack | Self::Warned | Self::Late => "warn",
            Self::Fine => "good",
        }
    }
}

impl Render for Condition {
    fn render(&self) -> Markup {
        let label = match self {
            Self::BelowFloor => "Below its floor",
            Self::NotWorking => "Needs attention",
            Self::HeldBack => "Held back",
            Self::Warned => "Warning",
            Self::Late => "Late metrics",
            Self::Fine => "Fine",
        };
        html! { span.badge.(self.tone()) { (label) } }
    }
}

/// Without the project's own troubles, where the page has those elsewhere.
pub fn of_group(group: &Overview, with_the_projects: bool) -> Markup {
    let causes = group.troubles.iter().filter(|it| !it.is_consequence);
    let shown = causes.filter(|it| with_the_projects || !it.kind.is_of_the_project());
    html! {
        @if Condition::of(group) == Condition::BelowFloor {
            p.callout.bad { b { "It has " (counted(group.size, "server")) ", and its floor is " (group.floor) "." } }
        }
        @for it in shown { (trouble(it, &group.name)) }
        (consequences(group, with_the_projects))
        @for it in &group.delays { (delay(it, &group.name)) }
    }
}

pub fn trouble(it: &Trouble, group: &str) -> Markup {
    let tone = if Condition::of_trouble(it.kind) == Condition::NotWorking {
        "bad"
    } else {
        "warn"
    };
    html! { div.callout.trouble.(tone) data-code=(it.code) {
        p { b { "Why: " } (prose(&it.text, group)) "." }
        p { b { "What to do: " } (prose(&it.next_step, group)) ". " (remedy(it, group)) }
        p.detail { "Since " (minute_link(group, it.since.minute())) " · " code { (it.code) } }
    } }
}

/// One steady line, since these come and go with each call that gets through.
fn consequences(group: &Overview, has_its_cause_beside_it: bool) -> Markup {
    let of_the_project = group
        .troubles
        .iter()
        .filter(|it| it.kind.is_of_the_project());
    let cannot_read = group.troubles.iter().any(|it| it.is_consequence);
    let stale = list(group.stale_metrics.iter().map(|it| &it.metric), "and");
    html! { @if cannot_read {
        p.callout.bad {
            "So Tidemark cannot read this group" @if !stale.is_empty() { " or its " (stale) } ", and does not scale it by its load. "
            @if !has_its_cause_beside_it { a href={ "#project-" (group.project) } { "See the project's warning for the cause." } }
        }
    } @else if !has_its_cause_beside_it && of_the_project.count() > 0 {
        p { a href={ "#project-" (group.project) } { "Its project has a warning." } }
    } }
}

fn delay(it: &Delay, group: &str) -> Markup {
    html! { div.callout.trouble.warn data-code="late" {
        p { b { "Why: " } (it.text) "." }
        p {
            b { "What to do: " } "nothing, if the group may react that much later. Otherwise keep more servers spare. "
            a href={ "/groups/" (group) "/settings#min" } { "Open min" }
        }
        @if let Some(since) = it.since { p.detail { "Since " (minute_link(group, since)) } }
    } }
}

fn remedy(it: &Trouble, group: &str) -> Markup {
    let page = |path: &str, label: &str| html! { a href={ "/groups/" (group) (path) } { (label) } };
    let setting = |key: &str| page(&format!("/settings#{key}"), &format!("Open {key}"));
    let console = html! { a href=(CONSOLE) rel="noreferrer" { "Open the Hetzner Console" } };
    match it.kind {
        Kind::BackingOff(cap) | Kind::HeldBack(cap) => match cap {
            Cap::Max => setting("max"),
            Cap::RateCap => setting("rate_cap"),
            Cap::CostGuard => setting("cost_guard"),
            Cap::MonthlyCeiling => setting("monthly_ceiling"),
            Cap::NoStock => setting("template.fallback"),
            Cap::Rejected | Cap::Template | Cap::FailedBoots => setting("template.image"),
            Cap::Quota | Cap::TargetLimit | Cap::PrimaryIps => console,
            Cap::OffHours => setting("schedules"),
            Cap::MaxServers | Cap::Hook => page("?show=warnings#timeline", "Open the timeline"),
        },
        Kind::BudgetSpent | Kind::PollingStretched => {
            html! { a href="/#budget" { "Open the API budget" } }
        }
        Kind::Placement => setting("template.fallback"),
        Kind::ImageRolledBack => setting("template.image"),
        Kind::SchedulePassed => setting("schedules"),
        Kind::Template
        | Kind::Settings
        | Kind::SeedLost
        | Kind::NotReady
        | Kind::PlacementGroupsFull => page("/settings", "Open Settings"),
        Kind::Token
        | Kind::Protected
        | Kind::Relabelled
        | Kind::Selected
        | Kind::SelectorLagging => console,
        Kind::Brake
        | Kind::Overloaded
        | Kind::HealthUnknown
        | Kind::ServerFailed
        | Kind::BusyUnknown
        | Kind::HookFailing
        | Kind::RouteFailing
        | Kind::StepFailing => page("#servers", "Open its servers"),
        // Their advice links to its control already.
        Kind::Paused
        | Kind::Strangers
        | Kind::AnotherController
        | Kind::NotInFile
        | Kind::FileConflict => html! {},
        _ => page("?show=warnings#timeline", "Open the timeline"),
    }
}

/// All else that is out of the ordinary.
pub fn notices(group: &Overview) -> Markup {
    let mut notices = group.other_notices();
    let has_no_figures = group.troubles.iter().any(|it| it.is_consequence);
    notices.retain(|(label, _)| *label != "Late" && !(has_no_figures && *label == "Blocked"));
    labels::notices(&notices, &group.name)
}
