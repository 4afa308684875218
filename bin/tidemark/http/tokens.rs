//! The two tokens, and the passes that the dashboard's cookie holds in their place.

use std::io::{ErrorKind, Write};
use std::path::Path;
pub use tidemark_actors::hooks::{ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE};

use anyhow::{Context, Result};
use hmac::{Hmac, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::auth::Role;
use crate::Misuse;
use crate::random::random_hex;

pub const ADMIN_TOKEN_FILE: &str = "admin-token";
const PASS_SECONDS: i64 = 7 * 86_400;

pub struct Tokens {
    admin: SecretString,
    read: Option<SecretString>,
}

impl Tokens {
    /// The admin token and the read token, where they are set.
    pub fn from_environment() -> Result<[Option<String>; 2], Misuse> {
        let read = |name: &str| match std::env::var(name).unwrap_or_default().trim() {
            "" => Ok(None),
            token if token.chars().all(|it| it.is_ascii_graphic()) => Ok(Some(token.to_owned())),
            _ => Err(Misuse(format!(
                "{name} must be printable ASCII without spaces"
            ))),
        };
        match [read(ADMIN_TOKEN_VARIABLE)?, read(READ_TOKEN_VARIABLE)?] {
            [Some(admin), Some(read)] if admin == read => Err(Misuse(format!(
                "{READ_TOKEN_VARIABLE} must differ from {ADMIN_TOKEN_VARIABLE}"
            ))),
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
                let (token, mut file) =
                    (random_hex(32)?, tempfile::NamedTempFile::new_in(data_dir)?);
                writeln!(file, "{token}")?;
                file.persist(&path)?;
                Ok(token)
            }
        };
        let admin = admin
            .map_or_else(from_file, Ok)
            .with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self {
            admin: admin.into(),
            read: read.map(Into::into),
        })
    }

    pub fn admin(&self) -> &str {
        self.admin.expose_secret()
    }

    /// What the dashboard's cookie holds in place of the token. It outlasts a restart, but not the
    /// token.
    pub fn pass(&self, role: Role) -> Option<String> {
        self.signed(role, chrono::Utc::now().timestamp() + PASS_SECONDS)
    }

    pub fn role_of_pass(&self, pass: &str) -> Option<Role> {
        let expires = pass
            .split_once('.')?
            .0
            .parse()
            .ok()
            .filter(|expires| *expires > chrono::Utc::now().timestamp())?;
        let is_its = |role: &Role| {
            self.signed(*role, expires)
                .is_some_and(|it| it.as_bytes().ct_eq(pass.as_bytes()).into())
        };
        [Role::Admin, Role::Reader].into_iter().find(is_its)
    }

    fn signed(&self, role: Role, expires: i64) -> Option<String> {
        let token = if role == Role::Admin {
            &self.admin
        } else {
            self.read.as_ref()?
        };
        let signer = Hmac::<Sha256>::new_from_slice(token.expose_secret().as_bytes()).ok()?;
        Some(format!(
            "{expires}.{}",
            hex::encode(
                signer
                    .chain_update(expires.to_be_bytes())
                    .finalize()
                    .into_bytes()
            )
        ))
    }

    pub fn role(&self, presented: &str) -> Option<Role> {
        let is = |token: &SecretString| {
            bool::from(token.expose_secret().as_bytes().ct_eq(presented.as_bytes()))
        };
        let (is_admin, is_reader) = (is(&self.admin), self.read.as_ref().is_some_and(is));
        is_admin
            .then_some(Role::Admin)
            .or(is_reader.then_some(Role::Reader))
    }
}
