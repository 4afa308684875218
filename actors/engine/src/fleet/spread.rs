//! Keeps a group's servers even over its locations.

use std::collections::BTreeMap;

use tidemark_events::{Minute, Settings};

use super::choices::Placements;
use super::state::Fleet;
use crate::server::{Member, Servers};

/// How many servers each location has. It is empty for a group that is not spread.
pub struct Spread<'a>(BTreeMap<&'a str, u32>);

pub fn locations(settings: &Settings) -> &[String] {
    let template = settings.template.as_ref();
    template.map_or(&[], |it| &it.locations)
}

impl<'a> Spread<'a> {
    /// Own servers count. Servers that a rollout is about to replace do not.
    pub fn of(servers: &'a Servers, fleet: &Fleet) -> Self {
        let mut counts = BTreeMap::new();
        if locations(servers.settings()).len() < 2 {
            return Self(counts);
        }
        let renewed = fleet
            .ordered_rollout()
            .filter(|it| !it.is_by_hook())
            .map_or(&[][..], |it| it.batch());
        for member in servers.members.iter().filter(|it| it.is_capacity()) {
            if let Some(location) = member.location()
                && !renewed.iter().any(|old| member.is(old))
            {
                *counts.entry(location).or_default() += 1;
            }
        }
        Self(counts)
    }

    pub fn servers_in(&self, location: Option<&str>) -> u32 {
        location.and_then(|it| self.0.get(it)).copied().unwrap_or(0)
    }

    /// Whether the member's location has more servers than another.
    pub fn is_fuller(&self, member: &Member) -> bool {
        let here = self.servers_in(member.location());
        self.0.values().any(|servers| *servers < here)
    }

    pub fn add(&mut self, location: &'a str) {
        *self.0.entry(location).or_default() += 1;
    }

    pub fn remove(&mut self, member: &Member) {
        if let Some(servers) = member.location().and_then(|it| self.0.get_mut(it)) {
            *servers = servers.saturating_sub(1);
        }
    }

    /// Picks the emptiest location, preferring those not backed off, and counts a server there.
    pub fn place(
        &mut self,
        settings: &'a Settings,
        placements: &Placements,
        now: Minute,
    ) -> Option<String> {
        let is_passed_over = |location: &String| {
            let choices = placements.choices.iter();
            let mut here = choices.filter(|it| it.placement.location == *location);
            here.all(|it| it.backoff(now).is_some_and(|backoff| now < backoff.until))
        };
        let all = locations(settings).iter();
        let location = all.min_by_key(|it| (is_passed_over(it), self.servers_in(Some(it))))?;
        self.add(location);
        Some(location.clone())
    }
}
