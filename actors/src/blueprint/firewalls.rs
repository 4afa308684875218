//! The project's firewalls, and what each is applied to.

use tidemark_engine::server::routing::selector::selects;
use tidemark_events::{Labels, Owner, Problem, ServerId, ServerOptions};
use tidemark_hetzner::wire::Firewall;
use tidemark_query::words;
use tidemark_settings::MOST_FIREWALLS;

use crate::convert::sorted;

pub(crate) struct Firewalls(pub Vec<Firewall>);

impl Firewalls {
    /// The firewalls whose selectors match these labels.
    pub fn brought_by(&self, labels: &Labels) -> Vec<u64> {
        let follows_them = |firewall: &&Firewall| {
            let resources = firewall.applied_to.iter();
            let mut selectors = resources.filter_map(|it| it.label_selector.as_ref());
            selectors.any(|it| selects(&it.selector, labels))
        };
        self.0.iter().filter(follows_them).map(|it| it.id).collect()
    }

    /// The firewalls that a server gets with `all` of its labels, but not with only the `rest`.
    pub fn lost_between(&self, all: &Labels, rest: &Labels) -> Vec<u64> {
        let (mut lost, kept) = (self.brought_by(all), self.brought_by(rest));
        lost.retain(|it| !kept.contains(it));
        lost
    }

    pub fn exists(&self, firewall: u64) -> bool {
        self.0.iter().any(|it| it.id == firewall)
    }

    pub fn is_attached_by_id(&self, firewall: u64, server: ServerId) -> bool {
        let listed = self.0.iter().filter(|it| it.id == firewall);
        let mut resources = listed.flat_map(|it| &it.applied_to);
        resources.any(|it| it.is_server(server.0))
    }

    /// A problem if a new server would have more firewalls than Hetzner allows. Hetzner would
    /// silently leave out a firewall that comes by label.
    pub fn too_many(&self, options: &ServerOptions, owner: &Owner) -> Option<Problem> {
        let by_label = self.brought_by(&owner.added_to(&options.labels));
        let all = sorted(options.firewalls.iter().copied().chain(by_label));
        let message = format!(
            "a new server would have {}, with those that its labels bring, and Hetzner allows \
             {MOST_FIREWALLS} on one server; merge some, or narrow their selectors",
            words::firewalls(&all)
        );
        (all.len() > MOST_FIREWALLS).then(|| Problem::new("template.firewalls", message))
    }
}
