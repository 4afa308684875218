use actix_web::cookie::{Cookie, SameSite};
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use maud::html;
use serde::Deserialize;

use super::{Answer, frame, see};
use crate::http::{Shared, auth};

#[derive(Deserialize)]
pub struct Entry {
    #[serde(default)]
    token: String,
    /// A ready-made pass, as in the demo's link.
    pass: Option<String>,
    next: Option<String>,
    /// A change was sent after the sign-in had expired.
    #[serde(default)]
    unsaved: bool,
}

impl Entry {
    /// Only a page of this dashboard, so that a link cannot lead a visitor elsewhere.
    fn next(&self) -> &str {
        let is_ours = |path: &&str| {
            path.starts_with("/groups/") && path.chars().all(|it| it.is_ascii_graphic())
        };
        self.next.as_deref().filter(is_ours).unwrap_or("/")
    }
}

fn cookie(pass: String, request: &HttpRequest) -> Cookie<'static> {
    let is_secure = request.connection_info().scheme() == "https";
    Cookie::build(auth::cookie_name(request), pass)
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_secure)
        .finish()
}

pub async fn show(admin: Shared, request: HttpRequest, entry: web::Query<Entry>) -> HttpResponse {
    match entry.pass.clone() {
        Some(pass) if admin.tokens.with_pass(&pass).is_some() => {
            see(entry.next()).cookie(cookie(pass, &request)).finish()
        }
        pass => form(&entry, pass.map(|_| "This link has expired.")),
    }
}

pub async fn enter(admin: Shared, request: HttpRequest, entry: web::Form<Entry>) -> Answer {
    auth::check_origin(&request)?;
    Ok(
        match admin
            .tokens
            .with_secret(entry.token.trim())
            .and_then(|token| token.pass())
        {
            Some(pass) => see(entry.next()).cookie(cookie(pass, &request)).finish(),
            None => form(&entry, Some("The daemon has no such token.")),
        },
    )
}

pub async fn leave(request: HttpRequest) -> Answer {
    auth::check_origin(&request)?;
    let mut spent = cookie(String::new(), &request);
    spent.make_removal();
    Ok(see("/sign-in").cookie(spent).finish())
}

fn form(entry: &Entry, problem: Option<&str>) -> HttpResponse {
    let body = html! {
        form.card.narrow method="post" action="/sign-in" data-next=(entry.next()) {
            h1 { "Sign in" }
            @if entry.unsaved { p.callout.warn role="alert" { "Your sign-in had expired, so nothing was saved. Sign in to return to what you typed." } }
            input hidden name="user" value="tidemark" autocomplete="username";
            input type="hidden" name="next" value=(entry.next());
            div.field {
                label for="token" { "Token" }
                input #token type="password" name="token" required autofocus autocomplete="current-password"
                    aria-invalid=[problem.map(|_| "true")] aria-describedby="token-hint";
                @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
                p.detail #token-hint { "The admin token is TIDEMARK_ADMIN_TOKEN, or else in the data folder, as admin-token. The read token, and those that the file names, work too." }
            }
            button.primary { "Sign in" }
        }
    };
    frame::respond(
        StatusCode::OK,
        frame::page("Sign in", None, None, None, body),
    )
}
