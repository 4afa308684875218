//! Reading a request: its query, its body, and the page it asks for.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};

use crate::cloud::api::answer::{Answer, ApiError, Envelope, document};
use crate::cloud::labels::Selector;

pub(crate) struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

#[derive(Serialize)]
struct Meta {
    pagination: Pagination,
}

#[derive(Serialize)]
struct Pagination {
    page: usize,
    per_page: usize,
    previous_page: Option<usize>,
    next_page: Option<usize>,
    last_page: usize,
    total_entries: usize,
}

impl<'a> Query<'a> {
    pub fn parse(query: &'a str) -> Self {
        Self(url::form_urlencoded::parse(query.as_bytes()).collect())
    }

    pub fn all<'q>(&'q self, key: &'q str) -> impl Iterator<Item = &'q str> {
        self.0
            .iter()
            .filter(move |(name, _)| name == key)
            .map(|(_, value)| value.as_ref())
    }

    pub fn get<'q>(&'q self, key: &'q str) -> Option<&'q str> {
        self.all(key).next()
    }

    /// Whether the filter `key` is absent or lists `value`.
    pub fn admits(&self, key: &str, value: &str) -> bool {
        self.get(key).is_none() || self.all(key).any(|wanted| wanted == value)
    }

    pub fn selector(&self) -> Result<Selector, ApiError> {
        Selector::parse(self.get("label_selector").unwrap_or(""))
    }

    /// Orders by `sort`, given each item's id, name and creation time.
    pub fn sort<T>(
        &self,
        items: &mut [&T],
        key: impl Fn(&T) -> (u64, &str, i64),
    ) -> Result<(), ApiError> {
        // The sorts are stable, so the one applied last decides first.
        for order in self.all("sort").collect::<Vec<_>>().into_iter().rev() {
            let (field, direction) = order.split_once(':').unwrap_or((order, "asc"));
            if !matches!(field, "id" | "name" | "created") || !matches!(direction, "asc" | "desc") {
                return Err(ApiError::invalid("sort", "invalid sort order"));
            }
            items.sort_by(|a, b| {
                let (a, b) = (key(a), key(b));
                let ordering = match field {
                    "name" => a.1.cmp(b.1),
                    "created" => (a.2, a.0).cmp(&(b.2, b.0)),
                    _ => a.0.cmp(&b.0),
                };
                if direction == "desc" {
                    ordering.reverse()
                } else {
                    ordering
                }
            });
        }
        Ok(())
    }

    /// Renders one page. Numbers out of range are corrected, not refused.
    pub fn page<T, W: Serialize>(&self, key: &str, items: Vec<T>, wire: impl Fn(T) -> W) -> Answer {
        let number = |key| {
            self.get(key)?
                .parse::<usize>()
                .ok()
                .filter(|number| *number > 0)
        };
        let page = number("page").unwrap_or(1);
        let per_page = number("per_page").unwrap_or(25).min(50);
        let last_page = items.len().div_ceil(per_page).max(1);
        let pagination = Pagination {
            page,
            per_page,
            previous_page: (page > 1).then(|| page - 1),
            next_page: (page < last_page).then(|| page + 1),
            last_page,
            total_entries: items.len(),
        };
        let skipped = (page - 1).saturating_mul(per_page);
        let value: Vec<W> = items
            .into_iter()
            .skip(skipped)
            .take(per_page)
            .map(wire)
            .collect();
        Ok(document(
            200,
            &Envelope {
                key,
                value,
                meta: Some(Meta { pagination }),
            },
        ))
    }
}

pub(crate) fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(|error| {
        if error.is_data() {
            ApiError::invalid("body", &error.to_string())
        } else {
            ApiError::new(400, "json_error", "invalid JSON")
        }
    })
}
