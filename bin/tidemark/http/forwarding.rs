//! A follower passes each change to the leader, and answers once it shows the outcome itself.

use std::sync::OnceLock;
use std::time::Duration;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use tidemark_actors::{OUTCOME_UNKNOWN, Role};

use super::auth::{self, CHANNEL_HEADER, USER_HEADER};
use super::{ADMIN_TOKEN_VARIABLE, Answer, Refusal, Shared, body, dashboard};
use crate::config::Role as TokenRole;

/// On a request that was passed on, so that it is not passed on again.
const FORWARDED_HEADER: &str = "tidemark-forwarded";
/// On the answer to one: the leader's newest event. An answer without it may be a proxy's.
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
    let marked = |mut response: ServiceResponse| {
        if was_forwarded {
            let name = header::HeaderName::from_static(HEAD_HEADER);
            response.headers_mut().insert(name, admin.log.head().into());
        }
        response
    };
    let answer = match find_leader(&admin).await {
        Ok(None) => return Ok(marked(next.call(request).await?.map_into_boxed_body())),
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
    Ok(marked(request.into_response(response)))
}

/// Whoever may change nothing is refused by this daemon, as by any.
fn is_a_change(request: &HttpRequest) -> bool {
    let path = request.path();
    let needs_the_leader = match request.method().is_safe() {
        true => dashboard::asks_for_a_plan(request),
        false => !path.ends_with("/preview") && !path.starts_with("/sign-"),
    };
    needs_the_leader && auth::token(request).is_ok_and(|it| it.role >= TokenRole::Deploy)
}

/// Whether a request that is carried out can leave an order or a change of settings in the log.
pub fn may_change(method: &str, path_and_query: &str) -> bool {
    let (path, query) = path_and_query
        .split_once('?')
        .unwrap_or((path_and_query, ""));
    let is_a_dry_run = query.split('&').any(|it| it == "dry_run=true");
    let only_reads = matches!(path.split('/').nth(4), Some("history" | "preview"));
    !(matches!(method, "GET" | "HEAD") || is_a_dry_run || only_reads)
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
    let token = auth::token(request)?;
    if request.path() == "/v1/reload" && token.role == TokenRole::Admin && token.groups.is_none() {
        // Each daemon has a file of its own.
        admin.reload().await?;
    }
    let method = reqwest::Method::from_bytes(request.method().as_str().as_bytes())
        .map_err(Refusal::bad_request)?;
    let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
    let mut passed = client()?
        .request(method, format!("{leader}{path}"))
        .bearer_auth(token.secret())
        .header(FORWARDED_HEADER, "1")
        .body(body::bytes(payload).await?);
    for name in PASSED_ON {
        if let Some(value) = request.headers().get(name) {
            passed = passed.header(name, value.as_bytes());
        }
    }
    let lost = |what: &str| match may_change(request.method().as_str(), path) {
        true => {
            let mut refusal =
                unavailable(format!("the leader at {leader} {what}, {OUTCOME_UNKNOWN}"));
            refusal.outcome_unknown = true;
            refusal
        }
        false => unavailable(format!("the leader at {leader} {what}; try again")),
    };
    let answer = tokio::select! {
        answer = passed.send() => answer,
        () = await_another_leader(admin, leader) => return Err(lost("was replaced before it answered")),
    };
    match answer {
        Ok(answer) => pass_back(admin, leader, answer, lost).await,
        Err(error) if error.is_connect() => Err(unavailable(format!(
            "the leader at {leader} cannot be reached, so nothing was changed; if it has died, another \
             takes over within twice the lease, so try again; if it runs, check its store.advertise"
        ))),
        Err(_) => Err(lost("did not answer")),
    }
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

async fn pass_back(
    admin: &Shared,
    leader: &str,
    answer: reqwest::Response,
    lost: impl Fn(&str) -> Refusal,
) -> Answer {
    let status = StatusCode::from_u16(answer.status().as_u16()).map_err(unavailable)?;
    let head = answer
        .headers()
        .get(HEAD_HEADER)
        .and_then(|it| it.to_str().ok()?.parse().ok());
    match head {
        Some(head) => admin.await_event(head).await,
        None if is_turned_away(&answer) => {
            return Err(unavailable(format!(
                "the leader at {leader} did not take the token, so nothing was changed; give every daemon the same {ADMIN_TOKEN_VARIABLE} and [tokens]"
            )));
        }
        None => {
            return Err(lost(&format!(
                "gave no answer of its own ({status} came instead)"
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
            .map_err(|_| lost("broke off its answer"))?,
    ))
}

/// The dashboard sends a visitor whom it does not know to its sign-in page.
fn is_turned_away(answer: &reqwest::Response) -> bool {
    let location = answer.headers().get("location");
    matches!(answer.status().as_u16(), 401 | 403)
        || location.is_some_and(|it| it.as_bytes().starts_with(b"/sign-in"))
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
