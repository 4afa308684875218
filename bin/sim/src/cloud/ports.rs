//! A real port on each simulated server's loopback addresses, so that probes reach it.
//!
//! Each address has its own socket, since only a closed one refuses a connection.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::future::{FutureExt, RemoteHandle};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::Cloud;
use super::serve::Shared;

/// In real time: how soon a port follows its server.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const LONGEST_REQUEST_BYTES: u64 = 16 << 10;

/// Listens on `port` at each server's addresses, until its worker exits or it is deleted.
pub async fn serve_ports(
    cloud: Arc<Mutex<Cloud>>,
    port: u16,
    now: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
) -> io::Result<Infallible> {
    let shared = Arc::new(Shared { cloud, now });
    // Dropping a handle ends its task, which closes the socket.
    let mut open = BTreeMap::<Ipv4Addr, RemoteHandle<()>>::new();
    loop {
        let mut wanted = shared.current().listening_addresses();
        open.retain(|address, _| wanted.remove(address));
        for address in wanted {
            let listener = TcpListener::bind((address, port)).await.map_err(|error| {
                let text = format!("cannot listen on {address}:{port}: {error}");
                io::Error::new(error.kind(), text)
            })?;
            let (task, handle) = accept(shared.clone(), listener, address).remote_handle();
            tokio::spawn(task);
            open.insert(address, handle);
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

impl Cloud {
    fn listening_addresses(&self) -> BTreeSet<Ipv4Addr> {
        let servers = self.servers.values();
        let listening = servers.filter(|it| !it.refuses_connections(self.now));
        let addresses = listening.flat_map(|it| [it.public_ip(), it.private_ip()]);
        addresses.flatten().collect()
    }
}

async fn accept(shared: Arc<Shared>, listener: TcpListener, address: Ipv4Addr) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(answer(shared.clone(), stream, address))),
            Err(_) => tokio::time::sleep(BETWEEN_LOOKS).await,
        }
    }
}

/// One request a connection. Probes have no body, and their headers change no answer.
async fn answer(shared: Arc<Shared>, mut stream: TcpStream, address: Ipv4Addr) -> Option<()> {
    let mut lines = BufReader::new((&mut stream).take(LONGEST_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}

    let mut words = first.split(' ');
    let request = http::Request::builder().method(words.next()?);
    let request = request.uri(words.next()?).body(Vec::new()).ok()?;
    let response = shared.current().ask_server(address, &request).response?;

    let (status, body) = (response.status(), response.body());
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream
        .write_all(&[head.as_bytes(), body].concat())
        .await
        .ok()
}
