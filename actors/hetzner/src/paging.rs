use serde::Deserialize;

use crate::{Call, Error};

pub const PAGE_SIZE: u32 = 50;
/// 20,000 entries. It ends a listing whose pages never do.
const MOST_PAGES: u32 = 400;

#[derive(Clone)]
pub struct Page<T> {
    pub(crate) items: Vec<T>,
    pub(crate) meta: Option<Meta>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Meta {
    pagination: Option<Pagination>,
}

#[derive(Clone, Deserialize)]
struct Pagination {
    next_page: Option<u32>,
}

/// A list that may take several calls.
pub struct Listing<T> {
    pub(crate) path: &'static str,
    pub(crate) query: Vec<(&'static str, String)>,
    pub(crate) read: fn(&[u8]) -> serde_json::Result<Page<T>>,
}

impl<T> Listing<T> {
    pub fn with(mut self, key: &'static str, value: &str) -> Self {
        self.query.push((key, value.to_owned()));
        self
    }

    pub fn page(&self, number: u32) -> Call<Page<T>> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.query)
            .append_pair("page", &number.to_string())
            .append_pair("per_page", &PAGE_SIZE.to_string())
            .finish();
        Call::get(format!("{}?{query}", self.path), self.read)
    }

    /// Every entry, or an error: part of a list is never passed off as the whole.
    pub async fn all(
        &self,
        send: impl AsyncFn(Call<Page<T>>) -> Result<Page<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        let mut number = 1;
        loop {
            let page = send(self.page(number)).await?;
            items.extend(page.items);
            match page.meta.and_then(|meta| meta.pagination?.next_page) {
                None => return Ok(items),
                Some(next) if next > number && next <= MOST_PAGES => number = next,
                Some(next) => {
                    return Err(Error::Malformed(format!(
                        "page {next} follows page {number}"
                    )));
                }
            }
        }
    }
}

impl<T> Page<T> {
    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}
