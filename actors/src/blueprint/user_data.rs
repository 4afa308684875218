use std::io::Read;
use std::path::Path;

use tidemark_events::{Problem, Template};

use crate::fingerprint::fingerprint;

const LARGEST_BYTES: u64 = 32 * 1024;

/// Not `Debug`, and never stored: it may hold secrets.
pub(crate) struct UserData(pub String);

impl UserData {
    pub fn read(folder: &Path, template: &Template) -> Result<Option<Self>, Problem> {
        let Some(name) = &template.user_data_file else {
            return Ok(None);
        };
        let problem = |message| Problem::new("template.user_data_file", message);
        let mut bytes = Vec::new();
        let read = std::fs::File::open(folder.join(name))
            .and_then(|file| file.take(LARGEST_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| {
            problem(format!(
                "cannot read {name}: {error}; paths are relative to the configuration file"
            ))
        })?;
        if bytes.len() as u64 > LARGEST_BYTES {
            return Err(problem(format!(
                "{name} is over Hetzner's limit of 32 KiB; move the bulk into a snapshot, or \
                 download it at boot"
            )));
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Some(Self(text.into()))),
            _ => Err(problem(format!(
                "{name} is not UTF-8 text; save it as UTF-8"
            ))),
        }
    }

    pub fn digest(&self) -> String {
        fingerprint(&[&self.0])
    }
}
