//! A webhook's far end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

#[derive(Clone)]
pub struct Delivery {
    pub signature: Option<String>,
    pub bytes: Vec<u8>,
    pub body: Value,
    pub status: u16,
    pub at: Instant,
}

pub struct Receiver {
    pub url: String,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl Receiver {
    /// `status` is told how many requests came before.
    pub fn start(status: impl Fn(usize) -> u16 + Send + 'static) -> Self {
        Self::judging(move |earlier, _| status(earlier.len()))
    }

    /// `status` is told the earlier requests, and this one's body.
    pub fn judging(status: impl Fn(&[Delivery], &Value) -> u16 + Send + 'static) -> Self {
        Self::limiting(("0.5", ""), status)
    }

    /// `rate_limit` is the `Retry-After` and the body of a 429.
    pub fn limiting(
        rate_limit: (&'static str, &'static str),
        status: impl Fn(&[Delivery], &Value) -> u16 + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "http://{}/hooks/address-that-must-stay-secret",
            listener.local_addr().unwrap()
        );
        let deliveries = Arc::<Mutex<Vec<Delivery>>>::default();
        let shared = deliveries.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let head: Vec<String> = stream
                    .by_ref()
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|it| !it.is_empty())
                    .collect();
                let header = |name: &str| {
                    head.iter()
                        .find_map(|line| Some(line.strip_prefix(name)?.to_owned()))
                };
                let mut bytes =
                    vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
                if head.is_empty() || stream.read_exact(&mut bytes).is_err() {
                    continue;
                }
                let body = serde_json::from_slice(&bytes).unwrap_or_default();
                let mut all = shared.lock().unwrap();
                let status = status(&all, &body);
                all.push(Delivery {
                    signature: header("tidemark-signature: "),
                    bytes,
                    body,
                    status,
                    at: Instant::now(),
                });
                let (retry, body) = if status == 429 { rate_limit } else { ("0", "") };
                let _ = write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status} x\r\nretry-after: {retry}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        Self { url, deliveries }
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.deliveries.lock().unwrap().clone()
    }
}
