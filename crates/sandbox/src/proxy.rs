//! The way out: an HTTP proxy that looks each name up itself, and connects to the very address that it checked.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use callgate_core::{Action, Finding};
use callgate_effects::Destination;

use crate::Overseer;
use crate::network::{Reach, target};

const HEAD_LIMIT: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(20);

/// Destinations that are remembered as recorded. Past it, they are recorded again.
const SEEN_LIMIT: usize = 10_000;

const HOP_HEADERS: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

pub struct Proxy {
    reach: Reach,
    overseer: Arc<dyn Overseer>,
    seen: Mutex<HashSet<(String, Action)>>,
}

struct Request {
    host: String,
    port: u16,
    is_tunnel: bool,
    /// What the server is sent first.
    opening: Vec<u8>,
}

impl Proxy {
    pub fn new(reach: Reach, overseer: Arc<dyn Overseer>) -> Self {
        Self { reach, overseer, seen: Mutex::default() }
    }

    /// Serves a client that speaks to a proxy.
    pub fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(PATIENCE))?;
        let Some(request) = read_request(&mut client)? else {
            return refuse(&mut client, "400 Bad Request", "This is no request to an HTTP proxy.");
        };
        match self.connect(&request.host, request.port) {
            Err((status, text)) => refuse(&mut client, status, &text),
            Ok(mut server) => {
                client.write_all(if request.is_tunnel {
                    b"HTTP/1.1 200 Connection established\r\n\r\n"
                } else {
                    b""
                })?;
                server.write_all(&request.opening)?;
                relay(&client, &server)
            }
        }
    }

    /// Serves a client that takes a port inside for the same one of this machine.
    pub fn forward(&self, client: &TcpStream, host: &str, port: u16) -> io::Result<()> {
        self.connect(host, port).map_or(Ok(()), |server| relay(client, &server))
    }

    fn connect(&self, host: &str, port: u16) -> Result<TcpStream, (&'static str, String)> {
        let resolve = || (host, port).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect();
        let addresses = self.reach.admit(host, port, resolve).map_err(|finding| {
            let text = format!(
                "The sandbox refused a connection to {}. {} {}",
                finding.target, finding.reason, finding.remedy
            );
            if self.record(*finding) == Some(true) {
                self.overseer.tell(&text);
            }
            ("403 Forbidden", text)
        })?;
        self.record(Finding::new("egress.connect", Action::Allow, target(host, port)).because("This is contacted."))
            .ok_or(("503 Service Unavailable", "The audit log cannot be written.".to_owned()))?;
        let server = addresses.iter().find_map(|address| TcpStream::connect_timeout(address, PATIENCE).ok());
        server.ok_or_else(|| ("502 Bad Gateway", format!("{host} cannot be reached.")))
    }

    /// Whether it was news, or `None` if it could not be recorded.
    fn record(&self, finding: Finding) -> Option<bool> {
        let (mut seen, key) =
            (self.seen.lock().unwrap_or_else(PoisonError::into_inner), (finding.target.clone(), finding.action));
        if seen.contains(&key) {
            return Some(false);
        }
        if seen.len() >= SEEN_LIMIT {
            seen.clear();
        }
        self.overseer.record(finding).then(|| seen.insert(key))
    }
}

fn read_request(client: &mut TcpStream) -> io::Result<Option<Request>> {
    let (mut bytes, mut length) = (vec![0; HEAD_LIMIT], 0);
    loop {
        let more = client.read(&mut bytes[length..])?;
        length += more;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut head = httparse::Request::new(&mut headers);
        match head.parse(&bytes[..length]) {
            Ok(httparse::Status::Complete(end)) => return Ok(request(&head, &bytes[end..length])),
            Ok(httparse::Status::Partial) if more > 0 => {}
            _ => return Ok(None),
        }
    }
}

fn request(head: &httparse::Request, rest: &[u8]) -> Option<Request> {
    let (method, address) = (head.method?, head.path?);
    let is_tunnel = method == "CONNECT";
    let address = if is_tunnel { address } else { address.strip_prefix("http://")? };
    let (authority, path) = address.split_at(address.find(['/', '?']).unwrap_or(address.len()));
    let Destination { host, port, .. } = Destination::parse(authority, "http");
    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte)).then_some(())?;
    let mut opening = Vec::new();
    if !is_tunnel {
        // One request a connection, for the host that was checked.
        let (authority, slash) = (authority.rsplit('@').next()?, if path.starts_with('/') { "" } else { "/" });
        opening
            .extend(format!("{method} {slash}{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n").bytes());
        for header in
            head.headers.iter().filter(|header| !HOP_HEADERS.iter().any(|hop| header.name.eq_ignore_ascii_case(hop)))
        {
            opening.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        opening.extend(b"\r\n");
    }
    opening.extend(rest);
    Some(Request { host, port: port.unwrap_or(80), is_tunnel, opening })
}

fn refuse(client: &mut TcpStream, status: &str, text: &str) -> io::Result<()> {
    let body = format!("callgate: {}\n", text.trim_end());
    write!(
        client,
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

fn relay(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    client.set_read_timeout(None)?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let copied = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        to.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both })
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || copy(client, server))?;
        copy(server, client)
    })
}
