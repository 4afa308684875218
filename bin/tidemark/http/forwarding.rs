//! A follower passes each change to the leader, and answers once it shows the outcome itself.

use std::sync::OnceLock;
use std::time::Duration;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use tidemark_actors::Role;

use super::auth::{self, CHANNEL_HEADER, USER_HEADER};
use super::{ADMIN_TOKEN_VARIABLE, Answer, Refusal, Shared, body, dashboard};

/// On a request that was passed on, so that it is not passed on again.
const FORWARDED_HEADER: &str = "tidemark-forwarded";
/// On the answer to one: the leader's newest event.
const HEAD_HEADER: &str = "tidemark-head";
const PASSED_ON: [&str; 4] = ["content-type", "if-match", USER_HEADER, CHANNEL_HEADER];
const NOT_PASSED_BACK: [&str; 5] = [
    "connection",
    "content-length",
    "transfer-encoding",
    "date",
    HEAD_HEADER,
];

/// A clean hand-over is quicker than this, so no change is refused for one.
const LONGEST_WAIT_FOR_A_LEADER: Duration = Duration::from_secs(3);
const LONGEST_WAIT_FOR_ITS_ANSWER: Duration = Duration::from_secs(50);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub async fn to_the_leader(
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse<BoxBody>, actix_web::Error> {
    let admin = request
        .app_data::<Shared>()
        .filter(|_| is_a_change(request.request()))
        .cloned();
    let Some(admin) = admin else {
        return Ok(next.call(request).await?.map_into_boxed_body());
    };
    let was_forwarded = request.headers().contains_key(FORWARDED_HEADER);
    let answer = match find_leader(&admin).await {
        Ok(None) => {
            let mut response = next.call(request).await?.map_into_boxed_body();
            if was_forwarded {
                response.headers_mut().insert(
                    header::HeaderName::from_static(HEAD_HEADER),
                    admin.log.head().into(),
                );
            }
            return Ok(response);
        }
        Ok(Some(_)) if was_forwarded => Err(unavailable(
            "the daemon that was taken for the leader does not lead, so nothing was changed; try again, and check store.advertise",
        )),
        Ok(Some(leader)) => {
            let payload = request.extract::<web::Payload>().await?;
            forward(&admin, &leader, request.request(), payload).await
        }
        Err(refusal) => Err(refusal),
    };
    let response = answer.unwrap_or_else(|refusal| match request.path().starts_with("/v1/") {
        true => refusal.error_response(),
        false => dashboard::refusal_page(&refusal),
    });
    Ok(request.into_response(response))
}

/// Whoever may change nothing is refused by this daemon, as by any.
fn is_a_change(request: &HttpRequest) -> bool {
    let path = request.path();
    let needs_the_leader = match request.method().is_safe() {
        true => dashboard::asks_for_a_plan(request),
        false => !path.ends_with("/preview") && !path.starts_with("/sign-"),
    };
    needs_the_leader && auth::role(request).is_ok_and(|role| role == auth::Role::Admin)
}

fn unavailable(detail: impl ToString) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}

/// `None` if this daemon leads.
async fn find_leader(admin: &Shared) -> Result<Option<String>, Refusal> {
    let began = tokio::time::Instant::now();
    loop {
        let standing = admin.commands.standing();
        if let Some(trouble) = standing.store_trouble {
            return Err(unavailable(format!("nothing was changed, since {trouble}")));
        }
        if standing.role == Role::Leader {
            return Ok(None);
        }
        if standing.leader.is_some() && standing.leader != standing.address {
            return Ok(standing.leader);
        }
        if began.elapsed() > LONGEST_WAIT_FOR_A_LEADER {
            return Err(unavailable(
                "no daemon leads at the moment, so nothing was changed; try again",
            ));
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

async fn forward(
    admin: &Shared,
    leader: &str,
    request: &HttpRequest,
    payload: web::Payload,
) -> Answer {
    if request.path() == "/v1/reload" {
        // Each daemon has a file of its own.
        admin.reload().await?;
    }
    let method = reqwest::Method::from_bytes(request.method().as_str().as_bytes())
        .map_err(Refusal::bad_request)?;
    let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
    let mut passed = client()?
        .request(method, format!("{leader}{path}"))
        .bearer_auth(admin.tokens.admin())
        .header(FORWARDED_HEADER, "1")
        .body(body::bytes(payload).await?);
    for name in PASSED_ON {
        if let Some(value) = request.headers().get(name) {
            passed = passed.header(name, value.as_bytes());
        }
    }
    let answer = tokio::select! {
        answer = passed.send() => answer.map_err(|error| unanswered(leader, error.is_connect()))?,
        () = await_another_leader(admin, leader) => return Err(unanswered(leader, false)),
    };
    pass_back(admin, leader, answer).await
}

fn unanswered(leader: &str, was_never_sent: bool) -> Refusal {
    unavailable(match was_never_sent {
        true => format!(
            "the leader at {leader} cannot be reached, so nothing was changed; if it has died, another \
             takes over within twice the lease, so try again; if it runs, check its store.advertise"
        ),
        false => format!(
            "the leader at {leader} did not answer; look whether the change was made before you repeat it"
        ),
    })
}

async fn await_another_leader(admin: &Shared, leader: &str) {
    while admin
        .commands
        .standing()
        .leader
        .is_none_or(|it| it == leader)
    {
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

async fn pass_back(admin: &Shared, leader: &str, answer: reqwest::Response) -> Answer {
    let status = StatusCode::from_u16(answer.status().as_u16()).map_err(unavailable)?;
    let head = answer
        .headers()
        .get(HEAD_HEADER)
        .and_then(|it| it.to_str().ok()?.parse().ok());
    match head {
        Some(head) => admin.await_event(head).await,
        None if status == StatusCode::SERVICE_UNAVAILABLE => {}
        None => {
            return Err(unavailable(format!(
                "the leader at {leader} did not take this daemon's token, so nothing was changed; give every daemon the same {ADMIN_TOKEN_VARIABLE}"
            )));
        }
    }
    let mut response = HttpResponse::build(status);
    for (name, value) in answer.headers() {
        if !NOT_PASSED_BACK.contains(&name.as_str()) {
            response.append_header((name.as_str(), value.as_bytes()));
        }
    }
    Ok(response.body(
        answer
            .bytes()
            .await
            .map_err(|_| unanswered(leader, false))?,
    ))
}

/// Made when it is first needed, since its root certificates cost memory.
fn client() -> Result<&'static reqwest::Client, Refusal> {
    static CLIENT: OnceLock<reqwest::Result<reqwest::Client>> = OnceLock::new();
    let build = || {
        reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .connect_timeout(LONGEST_WAIT_FOR_A_LEADER)
            .timeout(LONGEST_WAIT_FOR_ITS_ANSWER)
            .build()
    };
    CLIENT.get_or_init(build).as_ref().map_err(unavailable)
}
