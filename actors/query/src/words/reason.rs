//! Why something failed, stopped or is missing.

use tidemark_events::Reason;

use super::sentence;

pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Text(text) => text.clone(),
        Reason::NotReady(server) => format!("{server} was not healthy in time"),
        Reason::StartFailed(server) => format!("{server} did not start"),
        Reason::NotRemovable(server) => format!("{server} can no longer be removed"),
        Reason::SetToObserve => "the group was set to observe".into(),
        Reason::Retiring => "the group is being retired".into(),
        Reason::Event(event) => sentence(event),
        Reason::StillWaiting {
            server,
            waiting_for,
        } => format!("{server} was not healthy in time ({waiting_for})"),
        Reason::Interrupted => "the drill's process ended".into(),
        Reason::NotRunning(server) => {
            format!("{server} was not running when readiness_deadline ran out")
        }
        Reason::TurnedBack(cause) => format!("it turned back, since {}", self::reason(cause)),
        Reason::NoWayBack(cause) => format!(
            "{}, and there is no earlier release or image to return to",
            self::reason(cause)
        ),
        Reason::WayBackFailed { first, then } => format!(
            "{}; turning back failed too, since {}, so no more servers are changed",
            self::reason(first),
            self::reason(then)
        ),
        Reason::CutShortBy(release) => format!("the deploy of {release} cut it short"),
        Reason::Stopped => "an order ended it".into(),
        Reason::NothingNewer(minute) => format!(
            "the source answers, but has nothing newer than {}",
            minute.clock()
        ),
        Reason::NoCountedServer => "no server is counted".into(),
        Reason::TooFewReadings => "half or more of the counted servers have no reading".into(),
        Reason::ExitedEarly(server) => format!(
            "servers keep switching themselves off within minutes of their start, with no sign of a job; the last was {server}"
        ),
        Reason::Unhealthy(server) => {
            format!("{server} has not stayed healthy since the rollout reached it")
        }
        Reason::Gaps(None) => "too many minutes of its windows lack a reading".into(),
        Reason::Gaps(Some(cause)) => {
            format!("too many minutes of its windows lack a reading; the last failed read: {cause}")
        }
        Reason::NotSelected { server, selector } => format!(
            "the load balancer's selector {selector:?} never listed {server}, although the server has its labels"
        ),
        Reason::NotRead => "no read of it has been answered lately".into(),
    }
}

pub fn failed_deploy(release: &str, why: &Reason) -> String {
    let text = format!("the deploy of {release} has stopped: {}", reason(why));
    match is_a_hooks(why) {
        true => text + "; the hook's error output is in the daemon's diagnostics",
        false => text,
    }
}

fn is_a_hooks(why: &Reason) -> bool {
    match why {
        Reason::Event(event) => matches!(**event, tidemark_events::Event::HookEnded { .. }),
        Reason::TurnedBack(why) | Reason::NoWayBack(why) => is_a_hooks(why),
        Reason::WayBackFailed { first, then } => is_a_hooks(first) || is_a_hooks(then),
        _ => false,
    }
}
