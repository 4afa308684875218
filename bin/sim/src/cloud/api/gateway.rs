//! The way of a request: route, token, budget, faults, and only then the handler.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{
    HeaderValue, Method, Request, Response,
    header::{AUTHORIZATION, DATE},
};

use crate::cloud::api::answer::{Answer, ApiError};
use crate::cloud::api::query::Query;
use crate::cloud::api::rate_limit::REMAINING;
use crate::cloud::faults::effects::Effects;
use crate::cloud::{
    Call, Cloud, Effect, PROMETHEUS_PATH, Pool, QUEUE_PATH, ReadOnly, Reply, Stage, guest, utc,
};

#[derive(Clone, Copy)]
enum Route<'a> {
    Servers,
    Server(u64),
    ServerMetrics(u64),
    ServerActions(u64),
    Power(u64, &'a str),
    Rebuild(u64),
    CreateImage(u64),
    Balancers,
    Balancer(u64),
    BalancerMetrics(u64),
    AddTarget(u64),
    RemoveTarget(u64),
    ApplyFirewall(u64),
    RemoveFirewall(u64),
    Actions,
    Action(u64),
    Catalogue(&'a str, Option<u64>),
    Pricing,
    PrimaryIps,
    Datacenters,
}

impl<'a> Route<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        let segments: Vec<&str> = path.strip_prefix("/v1/")?.split('/').collect();
        let number = |id: &str| id.parse::<u64>().ok();
        Some(match segments[..] {
            ["actions"] => Self::Actions,
            ["actions", id] | ["servers" | "load_balancers", "actions", id] => {
                Self::Action(number(id)?)
            }
            ["servers"] => Self::Servers,
            ["servers", id] => Self::Server(number(id)?),
            ["servers", id, "metrics"] => Self::ServerMetrics(number(id)?),
            ["servers", id, "actions"] => Self::ServerActions(number(id)?),
            [
                "servers",
                id,
                "actions",
                verb @ ("shutdown" | "poweroff" | "poweron"),
            ] => Self::Power(number(id)?, verb),
            ["servers", id, "actions", "rebuild"] => Self::Rebuild(number(id)?),
            ["servers", id, "actions", "create_image"] => Self::CreateImage(number(id)?),
            ["load_balancers"] => Self::Balancers,
            ["load_balancers", id] => Self::Balancer(number(id)?),
            ["load_balancers", id, "metrics"] => Self::BalancerMetrics(number(id)?),
            ["load_balancers", id, "actions", "add_target"] => Self::AddTarget(number(id)?),
            ["load_balancers", id, "actions", "remove_target"] => Self::RemoveTarget(number(id)?),
            ["firewalls", id, "actions", "apply_to_resources"] => Self::ApplyFirewall(number(id)?),
            ["firewalls", id, "actions", "remove_from_resources"] => {
                Self::RemoveFirewall(number(id)?)
            }
            ["pricing"] => Self::Pricing,
            ["primary_ips"] => Self::PrimaryIps,
            ["datacenters", ..] => Self::Datacenters,
            [name] if CATALOGUE.contains(&name) => Self::Catalogue(name, None),
            [name, id] if CATALOGUE.contains(&name) => Self::Catalogue(name, Some(number(id)?)),
            _ => return None,
        })
    }
}

const CLIENTS_PATIENCE: Duration = Duration::from_secs(15);

const CATALOGUE: [&str; 7] = [
    "images",
    "server_types",
    "locations",
    "networks",
    "firewalls",
    "ssh_keys",
    "placement_groups",
];

impl Cloud {
    /// Answers a request to the API, to Prometheus or to a queue, or to a server if its host is a server's address.
    pub fn handle(&mut self, now: DateTime<Utc>, request: &Request<Vec<u8>>) -> Reply {
        self.advance(now);
        if let Some(address) = guest::address(request) {
            return self.ask_server(address, request);
        }
        if request.uri().path().starts_with(PROMETHEUS_PATH) {
            return self.ask_prometheus(request);
        }
        if let Some(site) = request.uri().path().strip_prefix(QUEUE_PATH) {
            return self.ask_queue(site);
        }
        let pool = if request.uri().path().contains("/actions") {
            Pool::Actions
        } else {
            Pool::General
        };
        let effects = self.effects_for(request);
        let mut response = match effects.failure(Stage::Before) {
            Some(response) => response,
            None => {
                let response = effects.distort(self.admit(request, pool, &effects));
                effects.failure(Stage::After).unwrap_or(Some(response))
            }
        };
        if let Some(response) = &mut response
            && !effects.0.contains(&Effect::NoDate)
            && let Some(date) = self.date_header(self.now + effects.date_ahead())
        {
            response.headers_mut().insert(DATE, date);
        }
        self.note_call(request, pool, response.as_ref(), &effects);
        Reply::after(effects.delay(), response)
    }

    /// A minute's calls come within a second or two, so the last text is kept.
    fn date_header(&mut self, time: i64) -> Option<HeaderValue> {
        if self.last_date.as_ref().is_none_or(|(at, _)| *at != time) {
            let text = utc(time).format("%a, %d %b %Y %H:%M:%S GMT").to_string();
            self.last_date = Some((time, text.try_into().ok()?));
        }
        self.last_date.as_ref().map(|(_, date)| date.clone())
    }

    fn admit(
        &mut self,
        request: &Request<Vec<u8>>,
        pool: Pool,
        effects: &Effects,
    ) -> Response<Vec<u8>> {
        let Some(route) = Route::parse(request.uri().path()) else {
            return ApiError::not_found("route").into_response();
        };
        let Some(token) = self.accepted_token(request) else {
            return ApiError::new(401, "unauthorized", "unable to authenticate").into_response();
        };
        let limited = |message| Err(ApiError::new(429, "rate_limit_exceeded", message));
        let answer = if effects.quotes_token() {
            limited(format!(
                "limit reached for {}",
                token.chars().take(32).collect::<String>()
            ))
        } else if !self.budgets.at(pool, self.now).take() {
            limited("limit of requests per hour reached".to_owned())
        } else {
            match self
                .scenario
                .read_only
                .filter(|_| request.method() != Method::GET)
            {
                Some(ReadOnly::Unauthorized) => Err(ApiError::new(
                    401,
                    "token_readonly",
                    "the token is read-only",
                )),
                Some(ReadOnly::Forbidden) => {
                    Err(ApiError::new(403, "forbidden", "insufficient permissions"))
                }
                None => self.dispatch(route, request, effects),
            }
        };
        let mut response = answer.unwrap_or_else(ApiError::into_response);
        self.budgets
            .at(pool, self.now)
            .write_headers(response.headers_mut());
        let number = self.record.counters.reads + self.record.counters.writes;
        if let Ok(id) = format!("{number:016x}").try_into() {
            response.headers_mut().insert("x-correlation-id", id);
        }
        response
    }

    fn accepted_token<'r>(&self, request: &'r Request<Vec<u8>>) -> Option<&'r str> {
        let token = request
            .headers()
            .get(AUTHORIZATION)?
            .to_str()
            .ok()?
            .strip_prefix("Bearer ")?;
        let known = self
            .scenario
            .token
            .as_ref()
            .is_none_or(|accepted| accepted == token);
        (known && !token.trim().is_empty()).then_some(token)
    }

    fn dispatch(&mut self, route: Route, request: &Request<Vec<u8>>, effects: &Effects) -> Answer {
        let query = &Query::parse(request.uri().query().unwrap_or(""));
        let body = request.body();
        match (request.method().as_str(), route) {
            ("GET", Route::Servers) => self.list_servers(query, effects),
            ("POST", Route::Servers) => self.create_server(body, effects),
            ("GET", Route::Server(id)) => self.get_server(id),
            ("PUT", Route::Server(id)) => self.update_server(id, body),
            ("DELETE", Route::Server(id)) => self.delete_server_call(id, effects),
            ("GET", Route::ServerMetrics(id)) => self.server_metrics(id, query, effects),
            ("GET", Route::ServerActions(id)) => self.list_server_actions(id, query),
            ("POST", Route::Power(id, verb)) => self.power_server(id, verb, effects),
            ("POST", Route::Rebuild(id)) => self.rebuild_server(id, body, effects),
            ("POST", Route::CreateImage(id)) => self.create_image(id, body, effects),
            ("GET", Route::Balancers) => self.list_balancers(query),
            ("GET", Route::Balancer(id)) => self.get_balancer(id),
            ("GET", Route::BalancerMetrics(id)) => self.balancer_metrics(id, query, effects),
            ("POST", Route::AddTarget(id)) => self.add_target_call(id, body, effects),
            ("POST", Route::RemoveTarget(id)) => self.remove_target_call(id, body, effects),
            ("POST", Route::ApplyFirewall(id)) => self.change_firewall(id, true, body, effects),
            ("POST", Route::RemoveFirewall(id)) => self.change_firewall(id, false, body, effects),
            ("GET", Route::Actions) => self.get_actions(query),
            ("GET", Route::Action(id)) => self.get_action(id),
            ("GET", Route::Catalogue(name, id)) => self.read_catalogue(name, id, query),
            ("GET", Route::PrimaryIps) => self.list_primary_ips(query),
            ("GET", Route::Pricing) => self.pricing(),
            (_, Route::Datacenters) => Err(ApiError::new(
                410,
                "deprecated_api_endpoint",
                "use locations instead",
            )),
            _ => Err(ApiError::new(
                405,
                "method_not_allowed",
                "method not allowed",
            )),
        }
    }

    fn note_call(
        &mut self,
        request: &Request<Vec<u8>>,
        pool: Pool,
        response: Option<&Response<Vec<u8>>>,
        effects: &Effects,
    ) {
        let status = response.map(|response| response.status().as_u16());
        let timely = response.filter(|_| effects.delay() <= CLIENTS_PATIENCE);
        let write = request.method() != Method::GET;
        let counters = &mut self.record.counters;
        counters.reads += u64::from(!write);
        counters.writes += u64::from(write);
        counters.general_pool += u64::from(pool == Pool::General);
        counters.actions_pool += u64::from(pool == Pool::Actions);
        counters.rate_limited += u64::from(status == Some(429));
        counters.failed += u64::from(status.is_none_or(|status| status >= 400));
        let usable = timely.filter(|it| it.status().is_success() && !effects.spoil_the_answer());
        if let Some(response) = usable
            && !write
            && self.scenario.record_reads
        {
            self.note_answer(request, response, effects);
        }
        if write || self.scenario.record_reads {
            self.record.calls.push(Call {
                time: self.now(),
                method: request.method().to_string(),
                path: request.uri().path().into(),
                query: request.uri().query().unwrap_or("").into(),
                body: write.then(|| String::from_utf8_lossy(request.body()).into_owned()),
                status,
                pool,
                remaining: timely
                    .and_then(|it| it.headers().get(REMAINING)?.to_str().ok()?.parse().ok()),
                usable: usable.is_some(),
                dated: timely.is_some_and(|it| it.headers().contains_key(DATE)),
                late_minutes: effects.late_minutes(),
            });
        }
    }
}
