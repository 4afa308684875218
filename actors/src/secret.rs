//! Where a secret is kept, and the hash that stands in for it in the log.

use std::io::ErrorKind;
use std::path::PathBuf;

use secrecy::SecretString;
use sha2::{Digest, Sha256};

/// Where a secret is kept. The secret is read at each use, so that its file can be rotated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Secret {
    Environment(String),
    File(PathBuf),
}

impl Secret {
    pub fn variable(&self) -> Option<String> {
        match self {
            Self::Environment(name) => Some(name.clone()),
            Self::File(_) => None,
        }
    }

    pub fn read(&self) -> Result<SecretString, String> {
        let (place, text) = self.place_and_text()?;
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err(format!("{place} is empty or not set")),
            secret if secret.contains(char::is_control) => {
                Err(format!("{place} must hold one line"))
            }
            secret => Ok(secret.into()),
        }
    }

    pub(crate) fn place_and_text(&self) -> Result<(String, String), String> {
        let path = match self {
            Self::Environment(name) => {
                return Ok((
                    format!("the environment variable {name}"),
                    std::env::var(name).unwrap_or_default(),
                ));
            }
            Self::File(path) => path,
        };
        // A path that is not found is not quoted, because it may be the secret itself, pasted by
        // mistake.
        let bytes = std::fs::read(path).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::IsADirectory => format!("cannot read {}: {error}", path.display()),
            _ => format!("cannot read the file with the secret: {error}; give a file's path, not the secret itself"),
        })?;
        Ok((
            format!("the file {}", path.display()),
            encoding_rs::UTF_8.decode(&bytes).0.into(),
        ))
    }
}

/// A short hash that stands in for a secret, in the log and in the names of files.
pub(crate) fn fingerprint(parts: &[&str]) -> String {
    hex::encode(
        &parts
            .iter()
            .fold(Sha256::new(), Digest::chain_update)
            .finalize()[..6],
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_the_start_of_the_sha_256_of_its_parts() {
        assert_eq!(super::fingerprint(&["a", "bc"]), "ba7816bf8f01");
    }
}
