//! One route for each order. With `dry_run` it only says what it would do.

use actix_web::web::{Payload, Query};
use actix_web::{FromRequest, HttpRequest, HttpResponse, dev};
use futures::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidemark_engine::orders::{Command, Terms, USUAL_HOLD, USUAL_WATCH};
use tidemark_events::{Quantity, Requester, ServerName, Span};
use utoipa::{IntoParams, ToSchema};

use super::groups::Name;
use crate::http::auth::Operator;
use crate::http::{Answer, Shared, body};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct OrderQuery {
    /// Say what the order would do, and do not give it.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    /// False for a dry run, and where there was nothing to do.
    pub given: bool,
    pub effect: String,
    #[schema(value_type = Vec<String>)]
    pub deletes: Vec<ServerName>,
    /// Send it back as the order's `plan`, and the order does this or is refused with 409.
    #[schema(value_type = Option<Object>)]
    pub plan: Option<Terms>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Scale {
    size: u32,
    #[schema(value_type = Option<String>, example = "15m")]
    hold: Option<Span>,
    /// As a dry run gave it.
    #[schema(value_type = Option<Object>)]
    plan: Option<Terms>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Freeze {
    #[serde(rename = "for")]
    #[schema(value_type = String, example = "20m")]
    length: Span,
    /// As a dry run gave it.
    #[schema(value_type = Option<Object>)]
    plan: Option<Terms>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Maintenance {
    server: String,
    on: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Replace {
    /// Without one, every outdated server is replaced.
    server: Option<String>,
    /// How many at a time: a number, or a share of the size such as "25%".
    #[schema(value_type = Option<Value>, example = 3)]
    surge: Option<Quantity>,
    /// Watch the first server and then all of them for this long, and turn back if one fails.
    #[schema(value_type = Option<String>, example = "10m")]
    watch: Option<Span>,
    /// As a dry run gave it.
    #[schema(value_type = Option<Object>)]
    plan: Option<Terms>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Deploy {
    release: String,
    /// A name or an id. The managed servers are replaced with it.
    #[schema(value_type = Option<Value>)]
    image: Option<NameOrId>,
    #[schema(value_type = Option<Value>, example = 3)]
    surge: Option<Quantity>,
    #[schema(value_type = Option<String>, example = "10m")]
    watch: Option<Span>,
    /// As a dry run gave it.
    #[schema(value_type = Option<Object>)]
    plan: Option<Terms>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum NameOrId {
    Name(String),
    Id(u64),
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Retire {
    #[serde(default)]
    keep: bool,
    /// As a dry run gave it.
    #[schema(value_type = Option<Object>)]
    plan: Option<Terms>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Drill {
    /// Put the server on the load balancer too.
    #[serde(default)]
    attach: bool,
}

/// Set the size, and hold it as the floor for a time
#[utoipa::path(post, path = "/v1/groups/{name}/scale", request_body = Scale)]
pub async fn scale(call: Call, payload: Payload) -> Answer {
    let Scale { size, hold, plan } = body::json(payload).await?;
    call.give(
        Command::Scale {
            size,
            hold: hold.unwrap_or(USUAL_HOLD),
        },
        plan,
    )
    .await
}

/// End a hold early
#[utoipa::path(delete, path = "/v1/groups/{name}/scale")]
pub async fn end_hold(call: Call) -> Answer {
    call.give(Command::EndHold, None).await
}

/// Remove and heal nothing for a time
#[utoipa::path(post, path = "/v1/groups/{name}/freeze", request_body = Freeze)]
pub async fn freeze(call: Call, payload: Payload) -> Answer {
    let Freeze { length, plan } = body::json(payload).await?;
    call.give(Command::Freeze { length }, plan).await
}

/// End a freeze early
#[utoipa::path(delete, path = "/v1/groups/{name}/freeze")]
pub async fn end_freeze(call: Call) -> Answer {
    call.give(Command::EndFreeze, None).await
}

/// Keep one server from being removed or healed
#[utoipa::path(post, path = "/v1/groups/{name}/maintenance", request_body = Maintenance)]
pub async fn maintenance(call: Call, payload: Payload) -> Answer {
    let Maintenance { server, on } = body::json(payload).await?;
    call.give(Command::Maintenance { server, on }, None).await
}

/// Replace servers in turn
#[utoipa::path(post, path = "/v1/groups/{name}/replace", request_body = Option<Replace>)]
pub async fn replace(call: Call, payload: Payload) -> Answer {
    let Replace {
        server,
        surge,
        watch,
        plan,
    } = body::json(payload).await?;
    let surge = surge.unwrap_or(Quantity::ONE);
    call.give(
        Command::Replace {
            server,
            surge,
            watch,
        },
        plan,
    )
    .await
}

/// Roll a release out. The group's `orders` show how far it has come
#[utoipa::path(post, path = "/v1/groups/{name}/deploy", request_body = Deploy)]
pub async fn deploy(call: Call, payload: Payload) -> Answer {
    let order: Deploy = body::json(payload).await?;
    let command = Command::Deploy {
        release: order.release,
        image: order.image.map(|it| match it {
            NameOrId::Name(name) => name,
            NameOrId::Id(id) => id.to_string(),
        }),
        surge: order.surge.unwrap_or(Quantity::ONE),
        watch: order.watch.unwrap_or(USUAL_WATCH),
    };
    call.give(command, order.plan).await
}

/// Stop a rollout where it is, be it that of `replace` or of `deploy`
#[utoipa::path(delete, path = "/v1/groups/{name}/replace")]
pub async fn end_replace(call: Call) -> Answer {
    call.give(Command::EndReplace, None).await
}

/// Take over servers that carry the group's label but are not in the log
#[utoipa::path(post, path = "/v1/groups/{name}/adopt")]
pub async fn adopt(call: Call) -> Answer {
    call.give(Command::Adopt, None).await
}

/// Delete or give up the managed servers, and end in observe mode
#[utoipa::path(post, path = "/v1/groups/{name}/retire", request_body = Option<Retire>)]
pub async fn retire(call: Call, payload: Payload) -> Answer {
    let Retire { keep, plan } = body::json(payload).await?;
    call.give(Command::Retire { keep }, plan).await
}

/// Buy one server, take it through its life and delete it. The group's `drill` has the report
#[utoipa::path(post, path = "/v1/groups/{name}/drill", request_body = Option<Drill>)]
pub async fn drill(call: Call, payload: Payload) -> Answer {
    let Drill { attach } = body::json(payload).await?;
    call.give(Command::Drill { attach }, None).await
}

/// Stop a drill, and delete its server
#[utoipa::path(delete, path = "/v1/groups/{name}/drill")]
pub async fn end_drill(call: Call) -> Answer {
    call.give(Command::EndDrill, None).await
}

/// Adds what all of these routes share to the OpenAPI description of one.
pub(super) fn describe(operation: &mut Value) {
    let content =
        json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Receipt" } } });
    operation["parameters"] = json!(OrderQuery::into_params(|| None));
    operation["responses"]["200"] = json!({ "description": "", "content": content });
}

/// What every order's request has.
pub struct Call {
    by: Requester,
    admin: Shared,
    name: Name,
    is_dry_run: bool,
}

impl FromRequest for Call {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, Result<Self, Self::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        let parts = <(Operator, Shared, Name, Query<OrderQuery>)>::from_request(request, payload);
        Box::pin(async {
            let (Operator(by), admin, name, query) = parts.await?;
            Ok(Self {
                by,
                admin,
                name,
                is_dry_run: query.dry_run,
            })
        })
    }
}

impl Call {
    async fn give(self, command: Command, plan: Option<Terms>) -> Answer {
        let (commands, name) = (&self.admin.commands, &self.name);
        let outcome = match self.is_dry_run {
            true => commands.weigh(name, &command, self.by).await?,
            false => commands.order(name, command, plan, self.by).await?,
        };
        Ok(HttpResponse::Ok().json(Receipt {
            given: !self.is_dry_run && !outcome.events.is_empty(),
            effect: outcome.effect,
            deletes: outcome.terms.deletes.clone(),
            plan: Some(outcome.terms),
        }))
    }
}
