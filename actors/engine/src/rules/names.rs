//! Hetzner has no idempotency key, so a name that is never used twice serves as one.

use tidemark_events::ServerName;

use crate::Group;

const DRILL: &str = "drill";

pub fn fresh(group: &Group) -> impl Iterator<Item = ServerName> {
    unused(group, prefix(group))
}

pub fn for_a_drill(group: &Group) -> Option<ServerName> {
    unused(group, format!("{}-{DRILL}", prefix(group))).next()
}

pub fn is_of_a_drill(name: &str) -> bool {
    name.rsplit('-').nth(1) == Some(DRILL)
}

fn prefix(group: &Group) -> String {
    let stem = group.name().to_lowercase().replace(['_', '.'], "-");
    let log = group.owner.log.get(..4).unwrap_or(&group.owner.log);
    format!("{stem}-{log}")
}

fn unused(group: &Group, prefix: String) -> impl Iterator<Item = ServerName> {
    let numbers = group.memory.last_number + 1..u64::MAX;
    let names = numbers.map(move |number| ServerName::from(format!("{prefix}-{number}").as_str()));
    names.filter(|name| group.members.iter().all(|member| member.name != *name))
}
