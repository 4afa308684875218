//! The simulated cloud behind a real socket.

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use actix_web::http::{StatusCode, header};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, dev::Server, web};
use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Cloud, Load};

struct Shared {
    cloud: Arc<Mutex<Cloud>>,
    now: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
}

impl Shared {
    fn current(&self) -> MutexGuard<'_, Cloud> {
        let now = (self.now)();
        let mut cloud = self.cloud.lock().unwrap_or_else(PoisonError::into_inner);
        cloud.advance(now);
        cloud
    }
}

/// Serves the API, and without a token `GET /sim/record` and `POST /sim/load`.
///
/// The delay of a reply passes in real time, however fast `now` runs.
pub fn serve(
    cloud: Arc<Mutex<Cloud>>,
    listener: TcpListener,
    now: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
) -> io::Result<Server> {
    let shared = web::Data::new(Shared { cloud, now });
    let app = move || {
        App::new()
            .app_data(shared.clone())
            .route("/sim/record", web::get().to(record))
            .route("/sim/load", web::post().to(set_load))
            .default_service(web::to(forward))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .disable_signals()
        .shutdown_timeout(1);
    Ok(server.listen(listener)?.run())
}

async fn record(shared: web::Data<Shared>) -> HttpResponse {
    HttpResponse::Ok().json(shared.current().record())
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
    match shared
        .current()
        .set_load(&load.site, Load::Constant(load.demand))
    {
        Ok(()) => HttpResponse::NoContent().finish(),
        Err(error) => HttpResponse::NotFound().body(format!("{error}\n")),
    }
}

async fn forward(
    shared: web::Data<Shared>,
    request: HttpRequest,
    body: web::Bytes,
) -> HttpResponse {
    let Ok(request) = convert(&request, &body) else {
        return HttpResponse::BadRequest().finish();
    };
    let reply = {
        let mut cloud = shared.current();
        let now = cloud.now();
        cloud.handle(now, &request)
    };
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let Some(response) = reply.response else {
        // A body that fails at once makes actix close the connection with nothing sent.
        let failure = Err::<web::Bytes, _>(io::Error::from(io::ErrorKind::ConnectionAborted));
        return HttpResponse::Ok().streaming(futures::stream::iter([failure]));
    };
    let status = StatusCode::from_u16(response.status().as_u16());
    let mut answer = HttpResponse::build(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR));
    for (name, value) in response.headers() {
        answer.append_header((name.as_str(), value.as_bytes()));
    }
    answer.body(response.into_body())
}

/// actix has its own, older version of the `http` types.
fn convert(request: &HttpRequest, body: &[u8]) -> http::Result<http::Request<Vec<u8>>> {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    let path = request
        .uri()
        .path_and_query()
        .map_or("/", |path| path.as_str());
    let uri = format!("http://{}{path}", host.unwrap_or("localhost"));
    let mut converted = http::Request::builder()
        .method(request.method().as_str())
        .uri(uri);
    for (name, value) in request.headers() {
        converted = converted.header(name.as_str(), value.as_bytes());
    }
    converted.body(body.to_vec())
}
