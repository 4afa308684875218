//! The controls over HTTP, for a terminal or a hook's script.

use std::time::Duration;

use actix_web::{HttpResponse, web};
use serde::Deserialize;
use serde_json::json;

use super::catalogue::LOCATIONS;
use super::serve::Shared;
use super::{Health, Load, NamedFault, NoSuch, PrimaryIp, Stock};

const SERVER_CONTROLS: &str = "choose from stop-worker, start-worker, job?seconds=N, unhealthy, \
                               healthy, cpu?percent=N, memory?percent=N, poweroff, extras and clone\n";

pub(super) fn routes(config: &mut web::ServiceConfig) {
    config
        .route("/sim/record", web::get().to(record))
        .route("/sim/servers", web::get().to(servers))
        .route("/sim/load", web::post().to(set_load))
        .route("/sim/queues/{site}", web::post().to(enqueue))
        .route("/sim/stock/{type}/{state}", web::post().to(set_stock))
        .route("/sim/primary-ips", web::post().to(add_primary_ip))
        .route("/sim/faults/{name}", web::post().to(start_fault))
        .route("/sim/servers/{name}/{control}", web::post().to(control));
}

async fn record(shared: web::Data<Shared>) -> HttpResponse {
    HttpResponse::Ok().json(shared.current().record())
}

/// What a program needs to stand in for the servers. It costs no API budget.
async fn servers(shared: web::Data<Shared>) -> HttpResponse {
    let cloud = shared.current();
    let each = cloud.servers.values().filter_map(|server| {
        let record = cloud.record.servers.get(&server.id)?;
        Some(json!({
            "id": server.id,
            "name": server.name,
            "status": <&str>::from(server.status),
            "address": server.private_ip().or(server.public_ip()),
            "rebuilds": record.rebuilds.len(),
            "user_data": record.user_data,
        }))
    });
    HttpResponse::Ok().json(each.collect::<Vec<_>>())
}

#[derive(Deserialize)]
struct NewLoad {
    site: String,
    demand: f64,
}

async fn set_load(shared: web::Data<Shared>, body: web::Bytes) -> HttpResponse {
    let load = match serde_json::from_slice::<NewLoad>(&body) {
        Ok(load) if load.demand >= 0.0 => load,
        _ => return HttpResponse::BadRequest().body("send {\"site\":\"web\",\"demand\":1.5}\n"),
    };
    let mut cloud = shared.current();
    answer(cloud.set_load(&load.site, Load::Constant(load.demand)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Amounts {
    seconds: Option<u32>,
    percent: Option<u8>,
}

impl Amounts {
    fn length(&self) -> Option<Duration> {
        self.seconds.map(|it| Duration::from_secs(it.into()))
    }

    fn fraction(&self) -> Option<f64> {
        self.percent.map(|it| f64::from(it) / 100.0)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewJobs {
    jobs: u16,
    seconds: u32,
}

async fn enqueue(
    shared: web::Data<Shared>,
    site: web::Path<String>,
    new: web::Query<NewJobs>,
) -> HttpResponse {
    let (mut cloud, length) = (shared.current(), Duration::from_secs(new.seconds.into()));
    let now = cloud.now();
    answer((0..new.jobs).try_for_each(|_| cloud.enqueue(&site, now, length)))
}

async fn set_stock(shared: web::Data<Shared>, path: web::Path<(String, String)>) -> HttpResponse {
    let stock = match &*path.1 {
        "available" => Stock::Available,
        "sold-out" => Stock::SoldOut,
        "sold-out-unlisted" => Stock::SoldOutUnlisted,
        "available-unlisted" => Stock::AvailableUnlisted,
        _ => {
            return HttpResponse::BadRequest().body(
                "choose from available, sold-out, sold-out-unlisted and available-unlisted\n",
            );
        }
    };
    let mut cloud = shared.current();
    answer(
        LOCATIONS
            .iter()
            .try_for_each(|location| cloud.set_stock(&path.0, location, stock)),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewPrimaryIp {
    pool: String,
    location: Option<String>,
    #[serde(default)]
    ipv6: bool,
    #[serde(default)]
    auto_delete: bool,
}

async fn add_primary_ip(shared: web::Data<Shared>, new: web::Query<NewPrimaryIp>) -> HttpResponse {
    let usual = PrimaryIp::in_pool(&new.pool);
    shared.current().add_primary_ip(PrimaryIp {
        location: new.location.clone().unwrap_or(usual.location),
        is_ipv6: new.ipv6,
        auto_delete: new.auto_delete,
        ..usual
    });
    HttpResponse::NoContent().finish()
}

async fn start_fault(
    shared: web::Data<Shared>,
    name: web::Path<String>,
    amounts: web::Query<Amounts>,
) -> HttpResponse {
    let fault: NamedFault = match name.parse() {
        Ok(fault) => fault,
        Err(error) => return HttpResponse::NotFound().body(format!("{error}\n")),
    };
    let mut cloud = shared.current();
    let now = cloud.now();
    cloud.start_fault(fault, now, amounts.length().map(|length| now + length));
    HttpResponse::NoContent().finish()
}

async fn control(
    shared: web::Data<Shared>,
    path: web::Path<(String, String)>,
    amounts: web::Query<Amounts>,
) -> HttpResponse {
    let (server, control) = path.into_inner();
    let mut cloud = shared.current();
    answer(match (&*control, amounts.length(), amounts.fraction()) {
        ("stop-worker", None, None) => cloud.stop_worker(&server),
        ("start-worker", None, None) => cloud.start_worker(&server),
        ("job", Some(length), None) => cloud.give_job(&server, length),
        ("unhealthy", None, None) => cloud.set_health(&server, Health::Unhealthy),
        ("healthy", None, None) => cloud.set_health(&server, Health::Healthy),
        ("cpu", None, Some(fraction)) => cloud.set_other_work(&server, fraction),
        ("memory", None, Some(fraction)) => cloud.set_memory_use(&server, fraction),
        ("poweroff", None, None) => cloud.switch_itself_off(&server),
        ("extras", None, None) => cloud.add_extras(&server),
        ("clone", None, None) => cloud
            .copy_server(&server, &format!("{server}-clone"))
            .map(drop),
        _ => return HttpResponse::BadRequest().body(SERVER_CONTROLS),
    })
}

fn answer(outcome: Result<(), NoSuch>) -> HttpResponse {
    match outcome {
        Ok(()) => HttpResponse::NoContent().finish(),
        Err(error) => HttpResponse::NotFound().body(format!("{error}\n")),
    }
}
