//! The servers that an order names, and whether the order may remove them.

use crate::group::Group;
use crate::server::{Member, Purpose, ownership};

use super::request::OrderRefusal;

pub(super) fn check_removable(group: &Group, member: &Member) -> Result<(), OrderRefusal> {
    let name = member.name.clone();
    if member.is_own() {
        return Err(OrderRefusal::OwnServer(name));
    }
    if member.maintenance {
        return Err(OrderRefusal::InMaintenance(name));
    }
    match ownership::obstacle(group.setup(), member) {
        Some(obstacle) => Err(OrderRefusal::Obstacle(name, obstacle)),
        None => Ok(()),
    }
}

pub(super) fn staying<'a>(group: &'a Group, typed: &str) -> Result<&'a Member, OrderRefusal> {
    let is_it = |member: &&Member| {
        *member.name == *typed || member.id().is_some_and(|id| typed.parse() == Ok(id.0))
    };
    match group.members().iter().find(is_it) {
        Some(member) if member.purpose() == Purpose::Drill => Err(OrderRefusal::Drilling),
        Some(member) if member.is_leaving() => Err(OrderRefusal::LeavingAlready(typed.into())),
        Some(member) if member.info().is_none() => Err(OrderRefusal::NotCreatedYet(typed.into())),
        Some(member) => Ok(member),
        None => Err(OrderRefusal::NoSuchServer(typed.into())),
    }
}
