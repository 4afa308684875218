//! Runs the `route` hook: at a start, when its list changes, and once a minute.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tidemark_engine::server::retry_wait;
use tidemark_engine::server::routing::proxy;
use tidemark_engine::{Group, Member};
use tidemark_events::{
    Event, GroupName, Hook, HookExit, HookOutcome, ServerId, ServerName, Span, Time,
};
use tokio::time::timeout;

use crate::group::GroupHandle;
use crate::hooks::{HookCall, HookRunner, Occasion, Variables};
use crate::{Environment, Stopped, Views};

const BETWEEN_RUNS: Span = Span::minutes(1);
/// A run is reported as hanging after this much real time, long before its timeout, because servers
/// wait for the hook.
const HANGS_AFTER: Duration = Duration::from_secs(60);

/// The hook's last run. A restart forgets it, and so runs the hook at once.
#[derive(Clone, Default)]
pub(super) struct LastRun(Rc<RefCell<Option<Run>>>);

struct Run {
    ended: Time,
    list: List,
    failures: u32,
}

#[derive(Clone, PartialEq)]
struct List {
    servers: Vec<(ServerId, ServerName)>,
    json: Value,
}

impl List {
    fn of(group: &Group) -> Self {
        let members = proxy::list(
            &group.servers,
            group.fleet.brake.holds_removals(&group.servers),
        );
        let describe = |member: &&Member| {
            let info = member.info()?;
            Some(json!({
                "name": member.name, "id": info.id, "address": group.setup().address_of(info),
                "private_ip": info.private_ip, "public_ipv4": info.public_ipv4, "public_ipv6": info.public_ipv6,
                "server_type": info.server_type, "location": info.location, "managed": !member.is_own(),
            }))
        };
        Self {
            json: json!({ "group": group.name(), "servers": members.iter().filter_map(describe).collect::<Vec<_>>() }),
            servers: members
                .iter()
                .filter_map(|it| Some((it.id()?, it.name.clone())))
                .collect(),
        }
    }
}

impl LastRun {
    /// When the hook is next due. `None` for a group whose hook does not run.
    pub fn next_at(&self, group: &Group, now: Time) -> Option<Time> {
        if !proxy::is_fed(&group.servers) {
            return None;
        }
        let last = self.0.borrow();
        // The clock may have stepped back.
        let Some(last) = last.as_ref().filter(|it| it.ended <= now) else {
            return Some(now);
        };
        let list = List::of(group);
        Some(if last.failures > 0 {
            last.ended + retry_wait(last.failures, false)
        } else if list != last.list || !proxy::outcome(&group.servers, &list.servers).is_empty() {
            now
        } else {
            last.ended + BETWEEN_RUNS
        })
    }
}

pub(super) struct RouteJob {
    pub group: GroupName,
    pub handle: GroupHandle,
    pub environment: Environment,
    pub views: Arc<Views>,
    pub last_run: LastRun,
}

impl RouteJob {
    pub async fn run(self) -> Result<(), Stopped> {
        let list = self.views.group(&self.group, List::of).ok_or(Stopped)?;
        let exit = self.execute(&list).await?;
        let has_succeeded = exit.outcome == HookOutcome::Succeeded;
        if has_succeeded {
            let given = list.servers.clone();
            self.handle
                .derive(move |group| proxy::outcome(&group.servers, &given))
                .await?;
        } else {
            self.note_failure(Some(exit)).await?;
        }
        let earlier = self.last_run.0.take().map_or(0, |it| it.failures);
        let failures = if has_succeeded {
            0
        } else {
            earlier.saturating_add(1)
        };
        self.last_run.0.replace(Some(Run {
            ended: self.views.clock.now(),
            list,
            failures,
        }));
        Ok(())
    }

    async fn execute(&self, list: &List) -> Result<HookExit, Stopped> {
        let hooks = self
            .views
            .configured
            .hooks
            .get(&self.group)
            .map(|it| it.clone());
        let Some((command, longest)) =
            hooks.and_then(|it| Some((it.commands.get(&Hook::Route)?.clone(), it.timeout)))
        else {
            return Ok(HookExit::without_code(HookOutcome::NotStarted));
        };
        let release = self
            .views
            .group(&self.group, |it| it.setup().release.clone())
            .flatten();
        let call = HookCall {
            occasion: Occasion::Route(self.group.clone()),
            command,
            folder: self.environment.folder.clone(),
            variables: Variables::of_group(&self.environment.secret_names, &self.group)
                .with_release(release.as_ref()),
            input: format!("{}\n", list.json).into_bytes(),
        };
        let mut running = pin!(timeout(
            Duration::from_secs(longest.0.into()),
            self.environment.hook_runner.run(call)
        ));
        let result = match timeout(HANGS_AFTER, &mut running).await {
            Ok(result) => result,
            Err(_) => {
                self.note_failure(None).await?;
                running.await
            }
        };
        Ok(result.map_or(HookExit::without_code(HookOutcome::TimedOut), |it| it.exit))
    }

    /// Records a failure, but only once while the hook keeps failing in the same way.
    async fn note_failure(&self, exit: Option<HookExit>) -> Result<(), Stopped> {
        let news = move |group: &Group| {
            let is_known = group
                .servers
                .proxy
                .failure
                .is_some_and(|(_, known)| known == exit || exit.is_none());
            Vec::from_iter((!is_known).then_some(Event::RouteFailed { exit }))
        };
        self.handle.derive(news).await
    }
}
