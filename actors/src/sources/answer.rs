//! The one number that a source gives, or why it gave none.

use tidemark_hetzner::TransportError;

/// The longest output that is read as a number, so that output that was cut off never passes for
/// one.
pub(super) const LONGEST_NUMBER_KIB: usize = 1;

/// Why a source gave no number. It does not quote the answer, which may hold secrets, except for
/// Prometheus's error, warning or value.
pub(crate) struct Silence {
    pub cause: String,
    /// The connection was refused, or a query has no series for the server.
    pub absent: bool,
}

impl Silence {
    pub fn of_a_call(error: &TransportError) -> Self {
        Self {
            cause: error.to_string(),
            absent: *error == TransportError::Refused,
        }
    }

    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        Self {
            cause: reword(self.cause),
            ..self
        }
    }
}

impl From<String> for Silence {
    fn from(cause: String) -> Self {
        Self {
            cause,
            absent: false,
        }
    }
}

pub(super) fn number(text: &str) -> Option<f64> {
    let number = text.trim().parse().ok();
    number
        .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        .map(f64::abs)
}

/// Parses output that is one number. The error is worded to follow a verb, such as "printed".
pub(super) fn number_in(output: &[u8]) -> Result<f64, &'static str> {
    if output.len() > LONGEST_NUMBER_KIB << 10 {
        return Err("over 1 KiB, where one number is needed");
    }
    match encoding_rs::UTF_8.decode(output).0.trim() {
        "" => Err("nothing"),
        text => number(text).ok_or("something that is not a number from 0 up"),
    }
}
