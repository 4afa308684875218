//! A deploy that names an image also changes `template.image`, in the same commit as the order.

use serde_json::json;
use tidemark_engine::Group;
use tidemark_engine::orders::{self, Command};
use tidemark_events::{Blueprint, Event, GroupName, NewImage, Requester};
use tidemark_query::words::orders::{Given, give};
use tidemark_settings::change::{self, Request};

use crate::commands::{Commands, Declined};
use crate::inspector::unrecorded;

/// The change of settings, and the blueprint that the changed template resolves to.
pub(crate) struct LookedUp {
    change: Request,
    blueprint: Blueprint,
}

impl Commands {
    /// `None` for an order that names no image.
    pub(crate) async fn image_of(
        &self,
        name: &GroupName,
        command: &Command,
    ) -> Result<Option<LookedUp>, Declined> {
        let Command::Deploy {
            image: Some(image), ..
        } = command
        else {
            return Ok(None);
        };
        if self.is_file_only() {
            let why = "the file sets file_only, so the image can change only in the file; edit it, run `tidemark reload`, and deploy without --image";
            return Err(Declined::NotNow(why.into()));
        }
        let change = Request::Patch(json!({ "template": { "image": image } }).into());
        let blueprint = self
            .check_change(name, &change)
            .await?
            .servers
            .setup
            .blueprint;
        let blueprint = blueprint.ok_or_else(|| {
            Declined::NotNow(format!(
                "the image {image:?} cannot be looked up now; try again"
            ))
        })?;
        Ok(Some(LookedUp { change, blueprint }))
    }
}

pub(crate) fn give_with(
    image: Option<LookedUp>,
    group: &Group,
    request: orders::Request<'_>,
    by: Requester,
) -> Result<Given, Declined> {
    let Some(LookedUp { change, blueprint }) = image else {
        return Ok(give(group, request, by)?);
    };
    let mut events =
        Vec::from_iter(change::requested(group, &change, by.clone()).map_err(Declined::Settings)?);
    events.push(Event::BlueprintResolved { blueprint });
    let mut changed = group.clone();
    changed.apply(&unrecorded(group.name(), group.at, events.clone()));

    let new_image = new_image(group, &changed);
    let mut given = give(
        &changed,
        orders::Request {
            new_image: new_image.as_ref(),
            ..request
        },
        by,
    )?;
    given.events.splice(..0, events);
    Ok(given)
}

fn new_image(before: &Group, after: &Group) -> Option<NewImage> {
    let (earlier, now) = (
        before.settings().template.as_ref()?,
        after.settings().template.as_ref()?,
    );
    Some(NewImage {
        image: now.image.clone().filter(|_| now.image != earlier.image)?,
        earlier_image: earlier.image.clone(),
        earlier_selector: earlier.image_selector.clone(),
    })
}
