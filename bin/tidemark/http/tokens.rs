//! The tokens, and the passes that the dashboard's cookie holds in their place.

use std::io::{ErrorKind, Write};
use std::sync::{Arc, PoisonError, RwLock};

use tidemark_events::Problem;

use crate::config::{Config, Role};
pub use tidemark_actors::hooks::{ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE};

use anyhow::{Context, Result};
use hmac::{Hmac, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::Misuse;
use crate::random::random_hex;

pub const ADMIN_TOKEN_FILE: &str = "admin-token";
const PASS_SECONDS: i64 = 7 * 86_400;

pub struct Token {
    pub name: String,
    secret: SecretString,
    pub role: Role,
    /// `None` for all.
    pub groups: Option<Vec<String>>,
}

/// The admin token first. A reload puts others in the place of the named ones.
#[derive(Clone)]
pub struct Tokens {
    of_the_variables: Vec<Arc<Token>>,
    named: Arc<RwLock<Vec<Arc<Token>>>>,
}

impl Token {
    fn for_all_groups(role: Role, secret: String) -> Arc<Self> {
        Arc::new(Self {
            name: role.to_string(),
            secret: secret.into(),
            role,
            groups: None,
        })
    }

    pub fn secret(&self) -> &str {
        self.secret.expose_secret()
    }

    pub fn covers(&self, group: &str) -> bool {
        self.groups
            .as_ref()
            .is_none_or(|all| all.iter().any(|it| it == group))
    }

    /// What the dashboard's cookie holds in place of the token. It outlasts a restart, but not the
    /// token.
    pub fn pass(&self) -> Option<String> {
        self.signed(chrono::Utc::now().timestamp() + PASS_SECONDS)
    }

    fn signed(&self, expires: i64) -> Option<String> {
        let signer = Hmac::<Sha256>::new_from_slice(self.secret().as_bytes()).ok()?;
        let signature = signer
            .chain_update(expires.to_be_bytes())
            .finalize()
            .into_bytes();
        Some(format!("{expires}.{}", hex::encode(signature)))
    }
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

    pub fn load_or_create(config: &Config) -> Result<Self> {
        let (named, data_dir) = (Self::named_in(config)?, &config.data_dir);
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

        let mut of_the_variables = vec![Token::for_all_groups(Role::Admin, admin)];
        of_the_variables.extend(read.map(|it| Token::for_all_groups(Role::Read, it)));
        Ok(Self {
            of_the_variables,
            named: Arc::new(RwLock::new(named)),
        })
    }

    /// Reads the secrets of the file's tokens.
    pub fn named_in(config: &Config) -> Result<Vec<Arc<Token>>, Misuse> {
        let mut taken: Vec<String> = Self::from_environment()?.into_iter().flatten().collect();
        let mut tokens = Vec::new();
        for (name, entry) in &config.tokens {
            let refused =
                |why: String| config.refusal(&[Problem::new(format!("tokens.{name}"), why)]);
            let secret = entry
                .secret
                .read()
                .map_err(refused)?
                .expose_secret()
                .trim()
                .to_owned();
            if !secret.chars().all(|it| it.is_ascii_graphic()) {
                return Err(refused(
                    "must be printable ASCII without spaces, as from `openssl rand -hex 32`".into(),
                ));
            }
            if taken.contains(&secret) {
                return Err(refused(
                    "has the same secret as another token; give each its own".into(),
                ));
            }
            taken.push(secret.clone());
            tokens.push(Arc::new(Token {
                name: name.clone(),
                secret: secret.into(),
                role: entry.role,
                groups: entry.groups.clone(),
            }));
        }
        Ok(tokens)
    }

    pub fn set_named(&self, named: Vec<Arc<Token>>) {
        *self.named.write().unwrap_or_else(PoisonError::into_inner) = named;
    }

    fn find(&self, is_it: impl Fn(&Token) -> bool) -> Option<Arc<Token>> {
        let named = self.named.read().unwrap_or_else(PoisonError::into_inner);
        self.of_the_variables
            .iter()
            .chain(&*named)
            .find(|it| is_it(it))
            .cloned()
    }

    pub fn admin_pass(&self) -> Option<String> {
        self.of_the_variables.first()?.pass()
    }

    pub fn with_secret(&self, presented: &str) -> Option<Arc<Token>> {
        self.find(|it| it.secret().as_bytes().ct_eq(presented.as_bytes()).into())
    }

    pub fn with_pass(&self, pass: &str) -> Option<Arc<Token>> {
        let expires = pass
            .split_once('.')?
            .0
            .parse()
            .ok()
            .filter(|expires| *expires > chrono::Utc::now().timestamp())?;
        self.find(|token| {
            token
                .signed(expires)
                .is_some_and(|it| it.as_bytes().ct_eq(pass.as_bytes()).into())
        })
    }

    /// Whether the token still exists, and for the same groups.
    pub fn still_has(&self, token: &Token) -> bool {
        self.with_secret(token.secret())
            .is_some_and(|it| it.groups == token.groups)
    }
}
