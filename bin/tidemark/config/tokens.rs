//! `[tokens.NAME]`: who may use the API and the dashboard, beside the two that variables give.

use std::collections::BTreeMap;
use std::path::Path;

use strum::{Display, EnumString, VariantNames};
use tidemark_actors::Secret;
use tidemark_events::GroupName;
use tidemark_settings::Table;
use tidemark_settings::suggest::suggestion;

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, Display, EnumString, VariantNames, PartialEq, Eq, PartialOrd, Ord)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Read,
    Deploy,
    Admin,
}

pub struct TokenEntry {
    pub secret: Secret,
    pub role: Role,
    /// `None` for all.
    pub groups: Option<Vec<String>>,
}

pub(super) fn read(
    root: &Table<'_>,
    folder: &Path,
    known: &[&GroupName],
) -> BTreeMap<String, TokenEntry> {
    super::named(root, "tokens", |tokens, name| {
        let example = "{ token_env = \"CI_TOKEN\", role = \"deploy\" }";
        let fields = tokens.quiet_table(name, example)?;
        if ["admin", "read"].contains(&name) {
            tokens.refuse(
                name,
                "is reserved for a built-in token; choose another name",
            );
        }
        fields.require(&["role"], example);
        if !fields.has("token_env") && !fields.has("token_file") {
            fields.refuse(
                "token_env",
                "is missing; name the variable that holds the token, or give token_file",
            );
        }
        let groups = fields.texts("groups");
        if groups.as_ref().is_some_and(Vec::is_empty) {
            fields.refuse("groups", "is empty; name some, or leave it out for all");
        }
        let names = || known.iter().map(|it| &***it);
        for group in groups
            .iter()
            .flatten()
            .filter(|group| names().all(|it| it != *group))
        {
            fields.refuse(
                "groups",
                format!(
                    "the file has no group {group:?}{}",
                    suggestion(group, names())
                ),
            );
        }
        let (secret, role) = (
            super::secret(&fields, "token_env", "token_file", folder),
            fields.choice("role"),
        );
        Some(TokenEntry {
            secret: secret?,
            role: role?,
            groups,
        })
    })
}
