//! The daemon's configuration file.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web};
use serde::{Deserialize, Serialize};
use tidemark_actors::Views;
use tidemark_engine::Group;
use tidemark_events::GroupName;

use utoipa::ToSchema;

use crate::config::Config;
use crate::difference::Differences;
use crate::http::auth::{Operator, Reader};
use crate::http::{Answer, Shared};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reloaded {
    /// The groups that came, went or got other keys.
    pub changed: Vec<String>,
    /// Those whose edits are not applied, because of an earlier change through the API.
    pub conflicting: Vec<String>,
}

fn each_group<T>(views: &Views, look: fn(&Group) -> T) -> BTreeMap<GroupName, T> {
    let names = views.group_names().into_iter();
    names
        .filter_map(|name| Some((name.clone(), views.group(&name, look)?)))
        .collect()
}

/// Where the groups of the daemon's file differ from those in force
#[utoipa::path(get, path = "/v1/diff", responses((status = OK, body = Differences)))]
pub async fn diff(_: Reader, admin: Shared) -> Answer {
    let path = admin.config_path.clone();
    let file = web::block(move || Config::load(&path).map(|it| it.plan.groups)).await?;
    let file = file.map_err(anyhow::Error::from)?;
    let in_force = each_group(&admin.views, |group| group.config().keys.clone());
    Ok(HttpResponse::Ok().json(Differences::between(&file, &in_force)))
}

/// Read the file again, as SIGHUP does
#[utoipa::path(post, path = "/v1/reload", responses((status = OK, body = Reloaded)))]
pub async fn reload(_: Operator, admin: Shared) -> Answer {
    let keys = || each_group(&admin.views, |group| group.config().keys.clone());
    let before = keys();
    admin.reload().await?;

    let differences = Differences::between(&keys(), &before).differences;
    let mut changed: Vec<String> = differences.into_iter().map(|it| it.group).collect();
    changed.dedup();
    let conflicts = each_group(&admin.views, |group| group.config().file_conflict.is_some());
    let conflicting = conflicts
        .iter()
        .filter(|it| *it.1)
        .map(|it| it.0.to_string())
        .collect();
    Ok(HttpResponse::Ok().json(Reloaded {
        changed,
        conflicting,
    }))
}
