use serde::Deserialize;
use serde_json::Value;

use crate::TransportError;

/// The shortest run of a token's characters that is hidden wherever Hetzner quotes it.
const QUOTED_TOKEN_CHARS: usize = 8;
const FIREWALL_LIMIT: &str = "firewalls_per_server";
const LONGEST_MESSAGE_CHARS: usize = 300;
/// Parsed, an answer can take forty times its size.
const LONGEST_ERROR_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("Hetzner's API is unreachable: {0}")]
    Transport(#[from] TransportError),
    #[error("Hetzner's answer is malformed: {0}")]
    Malformed(String),
    #[error(
        "the API budget is nearly spent, and the rest is kept for creating and deleting servers"
    )]
    NoBudget,
    #[error("the token has not yet been seen to be this project's")]
    UntrustedToken,
}

/// An error answer. Its text is free of the token and of control characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Hetzner answered {status} {code}: {message}")]
pub struct ApiError {
    pub status: u16,
    /// `no_code` where the answer was not Hetzner's JSON, as from a gateway.
    pub code: String,
    pub message: String,
}

/// What an error means for whoever made the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// Try again soon. A write may have gone through.
    Retry,
    RateLimited,
    BadToken,
    NotFound,
    NameTaken,
    NoStock,
    Quota,
    /// The target or the firewall is already as the call would make it.
    AlreadyDone,
    /// Repeating the call will not help until something else changes.
    Lasting,
}

impl Error {
    /// Whether a create would get this answer for any type and location.
    pub fn meets_every_create(&self) -> bool {
        self.has_code("token_readonly") || self.has_code("forbidden") || self.is_firewall_limit()
    }

    /// It has the code of a quota, but Hetzner raises it for nobody.
    fn is_firewall_limit(&self) -> bool {
        matches!(self, Self::Api(error) if error.message.contains(FIREWALL_LIMIT))
    }

    pub fn is_placement_group_full(&self) -> bool {
        self.has_code("placement_group_member_limit_reached")
    }

    /// Someone has taken or deleted the Primary IP since it was listed.
    pub fn is_primary_ip_gone(&self) -> bool {
        self.has_code("primary_ip_assigned") || self.has_code("primary_ip_not_found")
    }

    /// Whether Hetzner may have carried the call out all the same.
    pub fn may_have_taken_effect(&self) -> bool {
        match self {
            Self::Api(error) => error.status >= 500 || error.status == 408,
            Self::Transport(_) | Self::Malformed(_) => true,
            Self::NoBudget | Self::UntrustedToken => false,
        }
    }

    fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Api(error) if error.code == code)
    }

    pub fn handling(&self) -> Handling {
        let Self::Api(ApiError {
            status,
            code,
            message,
        }) = self
        else {
            return Handling::Retry;
        };
        match (*status, code.as_str()) {
            (429, _) | (_, "rate_limit_exceeded") => Handling::RateLimited,
            (_, "token_readonly" | "forbidden" | "resource_locked" | "unknown_error") => {
                Handling::Lasting
            }
            (401, _) | (_, "unauthorized") => Handling::BadToken,
            (_, "not_found") => Handling::NotFound,
            (_, "uniqueness_error") => Handling::NameTaken,
            (_, "resource_unavailable" | "placement_error" | "invalid_server_type") => {
                Handling::NoStock
            }
            (_, "invalid_input") if message.contains("unsupported location") => Handling::NoStock,
            (_, "resource_limit_exceeded") if self.is_firewall_limit() => Handling::Lasting,
            (_, "resource_limit_exceeded") => Handling::Quota,
            (
                _,
                "target_already_defined"
                | "load_balancer_target_not_found"
                | "firewall_already_applied",
            ) => Handling::AlreadyDone,
            (
                _,
                "conflict"
                | "locked"
                | "maintenance"
                | "resolve_cloud_private_targets_error"
                | "server_not_attached_to_network",
            )
            | (408 | 500.., _) => Handling::Retry,
            _ => Handling::Lasting,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    error: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    code: Option<String>,
    message: Option<String>,
    details: Value,
}

impl ApiError {
    pub(crate) fn read(status: http::StatusCode, body: &[u8], token: &str) -> Self {
        let Fields {
            code,
            message,
            details,
        } = serde_json::from_slice::<Body>(&body[..body.len().min(LONGEST_ERROR_BYTES)])
            .unwrap_or_default()
            .error;
        let mut message =
            message.unwrap_or_else(|| status.canonical_reason().unwrap_or("").to_owned());
        let lists = ["limits", "fields"]
            .into_iter()
            .filter_map(|list| details[list].as_array());
        let named: Vec<&str> = lists
            .flatten()
            .filter_map(|item| item["name"].as_str())
            .collect();
        if named.iter().any(|name| name.starts_with(FIREWALL_LIMIT)) {
            message = "the server would have more firewalls than Hetzner allows on one".into();
        }
        if !named.is_empty() {
            message = format!("{message} ({})", named.join(", "));
        }
        Self {
            status: status.as_u16(),
            code: scrub(code.as_deref().unwrap_or("no_code"), token),
            message: scrub(&message, token),
        }
    }
}

/// Makes Hetzner's text safe to log: short, on one line, and without any part of the token.
pub(crate) fn scrub(text: &str, token: &str) -> String {
    let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
    let letters: Vec<char> = text
        .chars()
        .take(LONGEST_MESSAGE_CHARS + QUOTED_TOKEN_CHARS)
        .collect();
    let mut shown: Vec<char> = letters.iter().copied().map(printable).collect();
    for (start, run) in letters.windows(QUOTED_TOKEN_CHARS).enumerate() {
        if token.contains(&String::from_iter(run)) {
            shown[start..start + QUOTED_TOKEN_CHARS].fill('*');
        }
    }
    shown.into_iter().take(LONGEST_MESSAGE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn handling(status: u16, body: &str) -> Handling {
        let status = http::StatusCode::from_u16(status).unwrap();
        Error::from(ApiError::read(status, body.as_bytes(), "")).handling()
    }

    #[test]
    fn each_code_gets_its_handling() {
        use Handling::*;
        let table = [
            (400, "json_error", Lasting),
            (401, "unauthorized", BadToken),
            (401, "token_readonly", Lasting),
            (403, "forbidden", Lasting),
            (403, "maintenance", Retry),
            (403, "resource_limit_exceeded", Quota),
            (404, "not_found", NotFound),
            (405, "method_not_allowed", Lasting),
            (409, "conflict", Retry),
            (409, "uniqueness_error", NameTaken),
            (410, "deprecated_api_endpoint", Lasting),
            (412, "resource_unavailable", NoStock),
            (422, "placement_error", NoStock),
            (422, "invalid_input", Lasting),
            (422, "service_error", Lasting),
            (422, "target_already_defined", AlreadyDone),
            (422, "resolve_cloud_private_targets_error", Retry),
            (422, "resolve_cloud_public_targets_error", Lasting),
            (422, "load_balancer_target_not_found", AlreadyDone),
            (423, "locked", Retry),
            (423, "protected", Lasting),
            (429, "rate_limit_exceeded", RateLimited),
            (500, "unknown_error", Lasting),
            (503, "unavailable", Retry),
            (504, "timeout", Retry),
            (418, "never_heard_of_it", Lasting),
        ];
        for (status, code, expected) in table {
            let body = format!(r#"{{"error":{{"code":"{code}","message":"m","details":null}}}}"#);
            assert_eq!(handling(status, &body), expected, "{code}");
        }
    }

    #[test]
    fn a_sixth_firewall_is_no_quota() {
        for name in ["firewalls_per_server", "firewalls_per_server_limit"] {
            let body = format!(
                r#"{{"error":{{"code":"resource_limit_exceeded","details":{{"limits":[{{"name":"{name}"}}]}}}}}}"#
            );
            assert_eq!(handling(403, &body), Handling::Lasting);
        }
    }

    #[test]
    fn a_gateways_404_does_not_prove_anything_gone() {
        assert_eq!(handling(404, "<html>Not Found</html>"), Handling::Lasting);
        assert_eq!(handling(502, ""), Handling::Retry);
    }

    #[test]
    fn a_quoted_part_of_the_token_is_hidden() {
        let token = "abcdefghijklmnopqrstuvwxyz0123456789";
        let shown = scrub("limit for abcdefghijklmnop reached\n", token);
        assert_eq!(shown, "limit for **************** reached ");
    }
}
