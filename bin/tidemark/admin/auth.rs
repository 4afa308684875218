//! The two tokens. A handler names the right that it needs as an argument.

use std::future::{Ready, ready};
use std::io::{ErrorKind, Write};
use std::path::Path;

use actix_web::dev::Payload;
use actix_web::http::{StatusCode, header};
use actix_web::{FromRequest, HttpRequest};
use anyhow::{Context, Result};
use hmac::{Hmac, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use tidemark_events::{Channel, Requester};

use super::{Refusal, Shared};
use crate::Misuse;

pub const ADMIN_TOKEN_VARIABLE: &str = "TIDEMARK_ADMIN_TOKEN";
pub const READ_TOKEN_VARIABLE: &str = "TIDEMARK_READ_TOKEN";
pub const ADMIN_TOKEN_FILE: &str = "admin-token";

/// Who is asking, and through what, for the log. They are taken on trust from a holder of the admin token.
pub const USER_HEADER: &str = "tidemark-user";
pub const CHANNEL_HEADER: &str = "tidemark-via";

const PASS_SECONDS: i64 = 7 * 86_400;

pub struct Tokens {
    admin: SecretString,
    read: Option<SecretString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reader,
    Admin,
}

impl Role {
    pub fn may_write(self) -> Result<(), Refusal> {
        let refusal =
            || Refusal::new(StatusCode::FORBIDDEN, "the read token cannot change anything; use the admin token");
        (self == Self::Admin).then_some(()).ok_or_else(refusal)
    }
}

pub fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("the system has no randomness: {error}"))?;
    Ok(hex::encode(random))
}

impl Tokens {
    /// The admin token and the read token, where they are set.
    pub fn from_environment() -> Result<[Option<String>; 2], Misuse> {
        let read = |name: &str| match std::env::var(name).unwrap_or_default().trim() {
            "" => Ok(None),
            token if token.chars().all(|it| it.is_ascii_graphic()) => Ok(Some(token.to_owned())),
            _ => Err(Misuse(format!("{name} must be printable ASCII without spaces"))),
        };
        match [read(ADMIN_TOKEN_VARIABLE)?, read(READ_TOKEN_VARIABLE)?] {
            [Some(admin), Some(read)] if admin == read => {
                Err(Misuse(format!("{READ_TOKEN_VARIABLE} must differ from {ADMIN_TOKEN_VARIABLE}")))
            }
            tokens => Ok(tokens),
        }
    }

    pub fn load_or_create(data_dir: &Path) -> Result<Self> {
        let [admin, read] = Self::from_environment()?;
        let path = data_dir.join(ADMIN_TOKEN_FILE);
        let from_file = || match std::fs::read_to_string(&path) {
            Ok(token) if !token.trim().is_empty() => Ok(token.trim().to_owned()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(anyhow::Error::from(error)),
            _ => {
                // A temporary file is born with mode 0600.
                let (token, mut file) = (random_hex(32)?, tempfile::NamedTempFile::new_in(data_dir)?);
                writeln!(file, "{token}")?;
                file.persist(&path)?;
                Ok(token)
            }
        };
        let admin = admin.map_or_else(from_file, Ok).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { admin: admin.into(), read: read.map(Into::into) })
    }

    /// What the dashboard's cookie holds in place of the token. It outlasts a restart, but not the token.
    pub fn pass(&self, role: Role) -> Option<String> {
        self.signed(role, chrono::Utc::now().timestamp() + PASS_SECONDS)
    }

    pub fn role_of_pass(&self, pass: &str) -> Option<Role> {
        let expires =
            pass.split_once('.')?.0.parse().ok().filter(|expires| *expires > chrono::Utc::now().timestamp())?;
        let is_its =
            |role: &Role| self.signed(*role, expires).is_some_and(|it| it.as_bytes().ct_eq(pass.as_bytes()).into());
        [Role::Admin, Role::Reader].into_iter().find(is_its)
    }

    fn signed(&self, role: Role, expires: i64) -> Option<String> {
        let token = if role == Role::Admin { &self.admin } else { self.read.as_ref()? };
        let signer = Hmac::<Sha256>::new_from_slice(token.expose_secret().as_bytes()).ok()?;
        Some(format!("{expires}.{}", hex::encode(signer.chain_update(expires.to_be_bytes()).finalize().into_bytes())))
    }

    pub fn role(&self, presented: &str) -> Option<Role> {
        let is = |token: &SecretString| bool::from(token.expose_secret().as_bytes().ct_eq(presented.as_bytes()));
        let (is_admin, is_reader) = (is(&self.admin), self.read.as_ref().is_some_and(is));
        is_admin.then_some(Role::Admin).or(is_reader.then_some(Role::Reader))
    }
}

/// A host's ports share their cookies, so two daemons on one host need two names.
pub fn cookie_name(request: &HttpRequest) -> String {
    format!("tidemark_session_{}", request.app_config().local_addr().port())
}

/// A browser sends its cookie along with other sites' forms too, and names their origin.
pub fn check_origin(request: &HttpRequest) -> Result<(), Refusal> {
    let origin = request.headers().get(header::ORIGIN).and_then(|origin| origin.to_str().ok()?.split_once("://"));
    if request.method().is_safe() || origin.is_some_and(|(_, host)| host == request.connection_info().host()) {
        return Ok(());
    }
    Err(Refusal::new(
        StatusCode::FORBIDDEN,
        "the request does not come from the dashboard; a proxy must pass on the Host header",
    ))
}

pub fn role(request: &HttpRequest) -> Result<Role, Refusal> {
    let bearer = || {
        let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        request.app_data::<Shared>()?.tokens.role(token.trim()).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    };
    let by_cookie =
        || request.app_data::<Shared>()?.tokens.role_of_pass(request.cookie(&cookie_name(request))?.value());
    if !request.headers().contains_key(header::AUTHORIZATION)
        && let Some(role) = by_cookie()
    {
        return check_origin(request).map(|()| role);
    }
    bearer()
        .ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "send a valid token as `Authorization: Bearer TOKEN`"))
}

/// The holder of either token.
pub struct Reader;

impl FromRequest for Reader {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(role(request).map(|_| Self))
    }
}

/// The holder of the admin token.
pub struct Operator(pub Requester);

impl FromRequest for Operator {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let who = header(USER_HEADER).unwrap_or("admin").chars().filter(|it| !it.is_control()).take(64).collect();
        let via = if header(CHANNEL_HEADER) == Some("cli") { Channel::Cli } else { Channel::Api };
        ready(role(request).and_then(Role::may_write).map(|()| Self(Requester { who, via })))
    }
}
