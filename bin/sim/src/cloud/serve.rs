//! The simulated cloud behind a real socket.

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use actix_web::http::{StatusCode, header};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, dev::Server, web};
use chrono::{DateTime, Utc};

use super::{Cloud, remote};

pub(super) struct Shared {
    pub cloud: Arc<Mutex<Cloud>>,
    pub now: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
}

impl Shared {
    pub fn current(&self) -> MutexGuard<'_, Cloud> {
        let now = (self.now)();
        let mut cloud = self.cloud.lock().unwrap_or_else(PoisonError::into_inner);
        cloud.advance(now);
        cloud
    }
}

/// Serves the API, and without a token the controls under `/sim`.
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
            .configure(remote::routes)
            .default_service(web::to(forward))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .disable_signals()
        .shutdown_timeout(1);
    Ok(server.listen(listener)?.run())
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
