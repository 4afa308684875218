//! What an order would do, or why it is refused.

use std::collections::BTreeSet;

use tidemark_engine::orders::{
    self, Command, LENGTHS, LONGEST_RELEASE, OrderPlan, OrderRefusal, Request, Terms,
};
use tidemark_engine::server::release::is_on_a_managed_server;
use tidemark_engine::size::off_hours;
use tidemark_engine::{Group, Member};
use tidemark_events::{Blueprint, Deploy, Event, Order, Requester, Span};

use super::{cap_test, counted, list, obstacle, suggestion};
use crate::trouble::lift;

#[derive(Debug)]
pub struct Given {
    /// Empty if there is nothing to do.
    pub events: Vec<Event>,
    pub effect: String,
    pub terms: Terms,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refused {
    /// The order itself is wrong.
    Invalid(String),
    /// The group's mode or state forbids it.
    NotNow(String),
}

pub fn give(group: &Group, request: Request<'_>, by: Requester) -> Result<Given, Refused> {
    let command = request.command;
    match orders::plan(group, request) {
        Ok(Some(plan)) => Ok(Given {
            effect: effect(group, &plan),
            terms: plan.terms(),
            events: plan.events(by),
        }),
        Ok(None) => Ok(Given {
            effect: nothing_to_do(command),
            terms: Terms::default(),
            events: Vec::new(),
        }),
        Err(refusal) => Err(refused(group, command, refusal)),
    }
}

pub fn check_length(length: Span) -> Result<Span, String> {
    if LENGTHS.contains(&length) {
        Ok(length)
    } else {
        Err(bad_length(length))
    }
}

fn bad_length(length: Span) -> String {
    format!("{length} is out of range; use a length from 1m to 31 days")
}

/// What will keep the order from its goal comes first.
fn effect(group: &Group, plan: &OrderPlan) -> String {
    let mut text = goal(group, plan);
    if let Some(blueprint) = &plan.rolls_out {
        text += &format!(", with {}", image(group, blueprint));
    }
    if plan.is_a_release() && !plan.deletes.is_empty() {
        text += &format!("; {}", coming_down(group, plan));
    }
    if !plan.caps.is_empty() {
        text = format!(
            "{} for now, so {text}",
            list(plan.caps.iter().map(cap_test), "and")
        );
    }
    if let Some(end) = plan.cuts_short {
        let what = if matches!(plan.order, Order::Freeze { .. }) {
            "freeze"
        } else {
            "hold"
        };
        text += &format!(
            "; this cuts short the {what} that was to last until {}",
            end.minute()
        );
    }
    if let Order::Deploy(deploy) = &plan.order {
        text += &left_as_they_are(group, deploy);
    }
    match plan.cuts_rollout.as_deref() {
        None => {}
        Some("") => text += "; this cuts short the rollout that is under way",
        Some(release) => text += &format!("; this cuts short the rollout of {release}"),
    }
    if !plan.deletes.is_empty() && group.settings().busy.is_some() {
        text += &format!(
            "; removal waits up to {} for a server's job",
            group.settings().drain_window
        );
    }
    if !plan.deletes.is_empty()
        && group.fleet.brake.holds_removals(&group.servers)
        && !matches!(
            plan.order,
            Order::Retire { .. } | Order::Replace { .. } | Order::Deploy(_)
        )
    {
        text += "; nothing is removed before the brake lifts";
    }
    if !plan.caps.is_empty() {
        text += &format!(
            ". Next: {}",
            list(plan.caps.iter().map(|it| lift(it.cap)), "and")
        );
    }
    text
}

fn deployment(group: &Group, deploy: &Deploy) -> String {
    let (release, servers) = (&deploy.release, counted(deploy.servers.len(), "server"));
    let risk = if group.setup().release.is_none() && deploy.watch.images.is_empty() {
        " (there is no earlier release to return to)"
    } else {
        ""
    };
    let how = match (deploy.servers.is_empty(), deploy.by_hook) {
        (true, _) if is_on_a_managed_server(&group.servers, release) => {
            return format!("no server has to be replaced, and new ones get {release}");
        }
        (true, _) => {
            return format!(
                "there is no managed server to replace, so one is bought to try {release} on{risk}, and watched for {}",
                deploy.watch.length
            );
        }
        (false, true) => format!("the deploy hook puts {release} on {servers}"),
        (false, false) => format!("new servers of {release} replace {servers}"),
    };
    format!(
        "{how}{risk}: one first, watched for {}, then {} at a time",
        deploy.watch.length, deploy.surge
    )
}

fn left_as_they_are(group: &Group, deploy: &Deploy) -> String {
    let is_left =
        |member: &&Member| member.is_own() && deploy.servers.iter().all(|it| !member.is(it));
    match list(
        group.members().iter().filter(is_left).map(|it| &it.name),
        "and",
    ) {
        names if names.is_empty() => names,
        names => format!("; your own {names} will not be changed"),
    }
}

fn image(group: &Group, blueprint: &Blueprint) -> String {
    let template = group.settings().template.as_ref();
    if let Some(selector) = template.and_then(|it| it.image_selector.as_ref()) {
        let ids: BTreeSet<u64> = blueprint.placements.iter().map(|it| it.image).collect();
        return format!("the newest snapshot of {selector} ({})", list(ids, "or"));
    }
    let name = template.and_then(|it| it.image.as_deref());
    format!("the image {}", name.unwrap_or_default())
}

/// Why servers go after an order that only ends something.
fn coming_down(group: &Group, plan: &OrderPlan) -> String {
    let ceiling = match off_hours::in_force(group.settings(), group.at.minute()) {
        Some(run) => super::off_hours(run.max, run.until),
        None => format!("max is {}", group.settings().max),
    };
    let stays_frozen = group.fleet.is_frozen(group.at) && plan.order != Order::EndFreeze;
    let wait = if stays_frozen {
        ", once the freeze ends"
    } else {
        ""
    };
    let going = counted(plan.deletes.len(), "server");
    format!("{ceiling}, so {going} will be removed, one a minute{wait}")
}

fn goal(group: &Group, plan: &OrderPlan) -> String {
    let withheld: u32 = plan.caps.iter().map(|test| test.withheld).sum();
    match &plan.order {
        Order::Scale { size, until, .. } => {
            let (from, until) = (group.size(), until.minute());
            match withheld {
                0 => format!(
                    "the size goes from {from} to {size}, and stays at least that until {until}"
                ),
                _ => format!(
                    "the size will be {} instead of {size}; the rest is asked for until {until}",
                    size.saturating_sub(withheld)
                ),
            }
        }
        Order::Deploy(deploy) => deployment(group, deploy),
        Order::Replace { servers, surge, .. } if withheld >= *surge => {
            format!(
                "the replacement of {} waits",
                counted(servers.len(), "server")
            )
        }
        Order::EndReplace => {
            "no more servers are replaced; a new server that is on its way stays".into()
        }
        Order::Adopt if group.fleet.strangers.is_empty() => {
            "this log is the group's only controller, and removals go on".into()
        }
        Order::Drill { server, attach } => super::drill::plan(group, server, *attach),
        Order::EndDrill => "the drill stops, and its server is deleted".into(),
        Order::EndHold => "the hold ends now".into(),
        Order::Maintenance { server, on: true } => {
            format!("{server} is neither removed nor healed")
        }
        Order::Maintenance { server, on: false } => format!("{server} is out of maintenance"),
        Order::Freeze { until } => format!("nothing is removed or healed until {}", until.minute()),
        Order::EndFreeze => "the freeze ends now".into(),
        Order::Replace {
            servers,
            surge,
            watch,
        } => {
            let pace = match surge - withheld {
                1 => "one".into(),
                several => several.to_string(),
            };
            format!(
                "{} will be replaced, {pace} at a time{}",
                counted(servers.len(), "server"),
                watch
                    .as_ref()
                    .map(|it| format!(", once the first has been watched for {}", it.length))
                    .unwrap_or_default()
            )
        }
        Order::Adopt => {
            let names = list(group.fleet.strangers.iter().map(|it| &it.info.name), "and");
            format!("this log manages {names}, and removes what is not needed")
        }
        Order::Retire { .. } => {
            let left = counted(group.members().len() - plan.deletes.len(), "server");
            format!("the group ends in observe mode, with {left} of your own")
        }
    }
}

fn nothing_to_do(command: &Command) -> String {
    match command {
        Command::EndHold => "there is no hold to end".into(),
        Command::Maintenance { server, .. } => format!("{server} is not in maintenance"),
        Command::EndFreeze => "there is no freeze to end".into(),
        Command::Replace { .. } => "no managed server is outdated".into(),
        Command::EndReplace => "no rollout is under way".into(),
        Command::Adopt => "there is no server to adopt".into(),
        Command::EndDrill => "no drill is under way".into(),
        Command::Scale { .. }
        | Command::Deploy { .. }
        | Command::Freeze { .. }
        | Command::Retire { .. }
        | Command::Drill { .. } => "there is nothing to do".into(),
    }
}

fn refused(group: &Group, command: &Command, refusal: OrderRefusal) -> Refused {
    use Refused::{Invalid, NotNow};
    let (name, settings) = (group.name(), group.settings());
    match refusal {
        OrderRefusal::Length(length) => {
            let field = if matches!(command, Command::Scale { .. }) {
                "hold"
            } else {
                "for"
            };
            Invalid(format!("{field}: {}", bad_length(length)))
        }
        OrderRefusal::Watch(length) => Invalid(format!("watch: {length} is more than a day")),
        OrderRefusal::Release => Invalid(format!(
            "a release is a text of 1 to {LONGEST_RELEASE} printable characters, such as a tag or a commit"
        )),
        OrderRefusal::OutsideRange(size) => Invalid(format!(
            "{size} is outside min ({}) and max ({}); change those with `tidemark set`",
            settings.min, settings.max
        )),
        OrderRefusal::NoSuchServer(typed) => {
            let hint = suggestion(&typed, group.members().iter().map(|member| &*member.name));
            Invalid(format!("the group has no server {typed:?}{hint}"))
        }
        OrderRefusal::OwnServer(server) => Invalid(format!(
            "{server} is your own server, which Tidemark never removes"
        )),
        OrderRefusal::WrongMode => NotNow(format!(
            "the group's mode is {}; run `tidemark set {name} mode=live` first",
            settings.mode
        )),
        OrderRefusal::NotReadYet => NotNow(match &group.episodes.inventory_error {
            Some(cause) => format!("the group's servers cannot be read: {cause}"),
            None => "the group's servers have not been read yet; try again in a minute".into(),
        }),
        OrderRefusal::Retiring => NotNow("the group is being retired".into()),
        OrderRefusal::Renewing => NotNow(format!(
            "a rollout is under way; wait until that has ended, or run `tidemark replace \
             {name} --end`"
        )),
        OrderRefusal::Strangers => NotNow(format!(
            "servers that this log did not create carry the group's label; remove them, or run \
             `tidemark adopt {name}`"
        )),
        OrderRefusal::AnotherController => NotNow(format!(
            "another controller seems to undo this group's work, so nothing is removed; stop it, \
             and run `tidemark adopt {name}`"
        )),
        OrderRefusal::TermsChanged => NotNow(
            "the group has changed, and the order would no longer do what was confirmed; ask again"
                .into(),
        ),
        OrderRefusal::Frozen => NotNow(format!(
            "the group is frozen, so nothing is removed; run `tidemark freeze {name} --end` first"
        )),
        OrderRefusal::Scheduled { servers, until } => {
            NotNow(format!("a schedule keeps {servers} servers until {until}"))
        }
        OrderRefusal::TooManyStay(servers) => NotNow(format!(
            "{servers} servers are your own, protected or in maintenance, and stay"
        )),
        OrderRefusal::NoTemplate => NotNow(no_template(group)),
        OrderRefusal::Drilling
            if group
                .servers
                .drill
                .as_ref()
                .is_some_and(|it| it.stopped.is_some()) =>
        {
            NotNow(
                "the drill has been stopped, and ends once its server is deleted; try again then"
                    .into(),
            )
        }
        OrderRefusal::Drilling => NotNow(format!(
            "a drill is under way; wait for it, or run `tidemark drill {name} --end`"
        )),
        OrderRefusal::NoLoadBalancer => {
            Invalid("the group has no load balancer or route hook to attach a server to".into())
        }
        OrderRefusal::Capped(test) => NotNow(format!("{}; {}", cap_test(&test), lift(test.cap))),
        OrderRefusal::InMaintenance(server) => NotNow(format!(
            "{server} is in maintenance; end its maintenance first"
        )),
        OrderRefusal::Obstacle(server, why) => NotNow(format!("{server} {}", obstacle(why))),
        OrderRefusal::LeavingAlready(server) => NotNow(format!("{server} is leaving already")),
        OrderRefusal::NotCreatedYet(server) => NotNow(format!("{server} has not been created yet")),
    }
}

fn no_template(group: &Group) -> String {
    match (
        &group.settings().template,
        &*group.setup().template_problems,
    ) {
        (None, _) => format!(
            "the group has no template; in the file, name the image of new servers: \
             [groups.{}.template] with image = \"debian-13\", or your snapshot's id",
            group.name()
        ),
        (_, []) => "the template has not been looked up yet; try again in a minute".into(),
        (_, problems) => format!("the template cannot be used: {}", list(problems, "and")),
    }
}
