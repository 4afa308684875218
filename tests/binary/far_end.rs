//! What the daemon calls, other than the simulated cloud: a proxy, an exporter, a faulty gateway.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;

use crate::stage::{Stage, TOKEN, client};

pub struct Call {
    pub method: String,
    /// A path or, for a proxy, a whole URL.
    pub target: String,
    pub body: Vec<u8>,
    pub stream: TcpStream,
}

impl Call {
    fn read(stream: TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let mut words = head.first()?.split(' ').map(str::to_owned);
        Some(Self {
            method: words.next()?,
            target: words.next()?,
            body,
            stream: reader.into_inner(),
        })
    }

    pub fn answer(mut self, status: u16, body: &str) {
        let length = body.len();
        let head = format!("HTTP/1.1 {status} x\r\ncontent-length: {length}\r\nconnection: close");
        let _ = self
            .stream
            .write_all(format!("{head}\r\n\r\n{body}").as_bytes());
    }

    /// Answers as the simulated cloud at `endpoint` does.
    pub fn pass_on(self, endpoint: &str) {
        if let Some((status, text)) = self.put_to(endpoint) {
            self.answer(status, &text);
        }
    }

    /// The simulated cloud's answer. The cloud ends with its test, perhaps in the middle of a call.
    pub fn put_to(&self, endpoint: &str) -> Option<(u16, String)> {
        let (_, path) = self.target.split_once("/v1").unwrap();
        let answer = client()
            .request(self.method.parse().unwrap(), format!("{endpoint}{path}"))
            .bearer_auth(TOKEN)
            .header("content-type", "application/json")
            .body(self.body.clone())
            .send()
            .ok()?;
        Some((answer.status().as_u16(), answer.text().ok()?))
    }
}

/// Listens on the same free port of each address, and returns that port.
fn listen(
    addresses: impl IntoIterator<Item = Ipv4Addr>,
    handle: impl Fn(Call) + Send + Sync + 'static,
) -> u16 {
    let (handle, mut port) = (Arc::new(handle), 0);
    for address in addresses {
        let (listener, handle) = (TcpListener::bind((address, port)).unwrap(), handle.clone());
        port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let handle = handle.clone();
                std::thread::spawn(move || Call::read(stream).map(&*handle));
            }
        });
    }
    port
}

/// Returns its URL.
pub fn serve(handle: impl Fn(Call) + Send + Sync + 'static) -> String {
    format!("http://127.0.0.1:{}", listen([Ipv4Addr::LOCALHOST], handle))
}

/// On the private addresses of the simulated cloud's first servers. Returns the port.
pub fn serve_on_servers(count: u8, handle: impl Fn(Call) + Send + Sync + 'static) -> u16 {
    listen((1..=count).map(|it| Ipv4Addr::new(127, 2, 0, it)), handle)
}

/// `handle` answers the daemon's reads of Hetzner's metrics, and the cloud all other calls.
pub fn intercept_metrics(stage: &mut Stage, handle: impl Fn(Call) + Send + Sync + 'static) {
    let cloud = stage.endpoint.clone();
    let gateway = serve(move |call| match call.target.contains("/metrics") {
        true => handle(call),
        false => call.pass_on(&cloud),
    });
    let endpoint = ("HCLOUD_ENDPOINT", format!("{gateway}/v1"));
    stage.variables.push(endpoint);
}
