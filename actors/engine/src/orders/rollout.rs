//! The plans of `replace` and `deploy`.

use tidemark_events::{Deploy, Event, Hook, ImageChange, Order, Quantity, Reason, Span, Watch};

use super::named::{check_removable, staying};
use super::plan::OrderPlan;
use super::request::{LONGEST_RELEASE, LONGEST_WATCH, OrderRefusal, Request};
use crate::count;
use crate::decide::caps_on_order;
use crate::fleet::placement;
use crate::group::Group;
use crate::server::{Member, Purpose, release};

pub(super) fn replace(
    group: &Group,
    server: Option<&str>,
    surge: Quantity,
    watch: Option<Span>,
    request: Request<'_>,
) -> Result<Option<OrderPlan>, OrderRefusal> {
    if group.setup().blueprint.is_none() {
        return Err(OrderRefusal::NoTemplate);
    }
    let old = match server {
        Some(name) => vec![staying(group, name)?],
        None => group
            .managed()
            .filter(|member| !member.is_leaving() && group.is_outdated(member))
            .collect(),
    };
    if old.is_empty() {
        return Ok(None);
    }
    let servers = old.iter().map(|member| member.server()).collect();
    let surge = surge.of(group.size()).min(count(old.iter()));
    let watch = watch
        .map(|length| watched(length, image_changes(group, &old, false)))
        .transpose()?;
    by_replacement(
        group,
        Order::Replace {
            servers,
            surge,
            watch,
        },
        &old,
        surge,
        request,
    )
    .map(Some)
}

/// `names_an_image` is true if the order named an image, which is in the settings by now.
pub(super) fn deploy(
    group: &Group,
    release: &str,
    names_an_image: bool,
    surge: Quantity,
    watch: Span,
    request: Request<'_>,
) -> Result<OrderPlan, OrderRefusal> {
    if !is_a_release(release) {
        return Err(OrderRefusal::Release);
    }
    let setup = group.setup();
    let managed: Vec<&Member> = group
        .servers
        .managed_for(Purpose::Serving)
        .filter(|it| it.info().is_some() && it.service().is_some())
        .collect();
    let images = image_changes(group, &managed, names_an_image);
    let has_new_image = names_an_image && (request.new_image.is_some() || !images.is_empty());
    let takes_the_hook = |member: &&Member| release::takes_the_hook(setup, member);
    let by_hook = setup.hooks.contains(&Hook::Deploy)
        && !has_new_image
        && group.members().iter().any(|it| takes_the_hook(&it));
    let is_old = |member: &&Member| {
        let image = member.info().and_then(|it| it.image);
        member.release.as_deref() != Some(release)
            || group.is_outdated(member)
            || images.iter().any(|it| image == Some(it.earlier))
    };
    let old: Vec<&Member> = match by_hook {
        true => group.members().iter().filter(takes_the_hook).collect(),
        false => managed.into_iter().filter(is_old).collect(),
    };
    let surge = surge.of(group.size());
    let order = Order::Deploy(Box::new(Deploy {
        release: release.into(),
        servers: old.iter().map(|member| member.server()).collect(),
        by_hook,
        surge,
        watch: watched(watch, if by_hook { Vec::new() } else { images })?,
        image: request.new_image.cloned(),
    }));
    let mut plan = match by_hook {
        true => OrderPlan::of(order, &[]),
        false if setup.blueprint.is_none() => return Err(OrderRefusal::NoTemplate),
        false if group.fleet.is_frozen(request.now) => return Err(OrderRefusal::Frozen),
        false => {
            let buys_one =
                !old.is_empty() || !release::is_on_a_managed_server(&group.servers, release);
            by_replacement(group, order, &old, u32::from(buys_one), request)?
        }
    };
    if let Some(under_way) = group.fleet.ordered_rollout() {
        plan.cuts_rollout = Some(
            under_way
                .release()
                .map(|it| it.name.clone())
                .unwrap_or_default(),
        );
        plan.closes = Some(Event::RenewalEnded {
            failure: Some(Reason::CutShortBy(release.into())),
        });
    }
    Ok(plan)
}

/// A release name may not have characters that a terminal would act on, or that do not show.
fn is_a_release(text: &str) -> bool {
    let is_printable = |letter: char| letter.is_ascii_graphic() || letter.escape_debug().len() == 1;
    !text.trim().is_empty()
        && text.chars().count() <= LONGEST_RELEASE
        && text.chars().all(is_printable)
}

fn watched(length: Span, images: Vec<ImageChange>) -> Result<Watch, OrderRefusal> {
    if length > LONGEST_WATCH {
        return Err(OrderRefusal::Watch(length));
    }
    Ok(Watch { length, images })
}

/// `at_first` is how many servers the rollout begins with.
fn by_replacement(
    group: &Group,
    order: Order,
    old: &[&Member],
    at_first: u32,
    request: Request<'_>,
) -> Result<OrderPlan, OrderRefusal> {
    old.iter()
        .try_for_each(|member| check_removable(group, member))?;
    Ok(OrderPlan {
        caps: caps_on_order(group, request.context, request.now.minute(), at_first, true),
        rolls_out: group.setup().blueprint.clone(),
        ..OrderPlan::of(order, old)
    })
}

/// Each image that new servers would get, with the image that it replaces: that of the oldest of
/// `old`, healthy servers first, or the template's earlier image if `old` is empty. An image that
/// failed an earlier rollout counts only if it `is_named`.
fn image_changes(group: &Group, old: &[&Member], is_named: bool) -> Vec<ImageChange> {
    let mut changes: Vec<ImageChange> = Vec::new();
    for choice in group.setup().blueprint.iter().flat_map(|it| &it.placements) {
        let new = choice.image;
        if !is_named && placement::in_force(&group.fleet.placements, choice).image != new {
            continue;
        }
        let other_image = |member: &&Member| {
            let info = member.info()?;
            let fits = member
                .spec()
                .map_or(info.server_type == choice.server_type, |it| {
                    it.placement.architecture == choice.architecture
                });
            let image = info.image.filter(|it| fits && *it != new)?;
            Some((!member.is_healthy(), info.created, image))
        };
        let of_a_server = old.iter().filter_map(other_image).min();
        let mut lineages = group.fleet.placements.lineages.iter();
        let of_the_template = lineages
            .find(|it| it.image == new && is_named && old.is_empty())
            .and_then(|it| it.earlier);
        let change = of_a_server
            .map(|(.., earlier)| earlier)
            .or(of_the_template)
            .map(|earlier| ImageChange { new, earlier });
        if changes.iter().all(|it| it.new != new) {
            changes.extend(change);
        }
    }
    changes
}
