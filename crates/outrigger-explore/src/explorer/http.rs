//! The little of HTTP that the page needs, and the checks that keep everyone else out.
//!
//! The token is the first part of every path. A cookie would also go to every other port of this host.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::api::Api;

const MAX_HEAD: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 256;
const PATIENCE: Duration = Duration::from_secs(30);

/// No script but the page's own runs, and none can turn a string into markup. The editor writes its own styles.
const HEADERS: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    Referrer-Policy: no-referrer\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Cache-Control: no-store\r\n\
    Connection: close\r\n";

pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
    connections: AtomicUsize,
}

#[derive(Clone)]
pub struct Response {
    status: &'static str,
    content_type: &'static str,
    body: Arc<[u8]>,
}

impl Response {
    pub fn ok(content_type: &'static str, body: &[u8]) -> Self {
        Self {
            status: "200 OK",
            content_type,
            body: body.into(),
        }
    }

    pub fn refusal(status: &'static str, reason: &str) -> Self {
        Self {
            status,
            ..Self::ok("text/plain", reason.as_bytes())
        }
    }

    pub fn size(&self) -> usize {
        self.body.len()
    }
}

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = listener
            .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let token = format!("{:032x}", u128::from_le_bytes(secret));
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token,
            connections: AtomicUsize::new(0),
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    pub fn serve<'s>(&'s self, scope: &'s Scope<'s, '_>, api: &'s Api) -> ! {
        loop {
            let room = self.connections.load(Ordering::Relaxed) < MAX_CONNECTIONS;
            let Some((stream, _)) = room.then(|| self.listener.accept().ok()).flatten() else {
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            self.connections.fetch_add(1, Ordering::Relaxed);
            scope.spawn(move || {
                // A browser that has gone away needs no answer.
                let _ = self.converse(stream, api);
                self.connections.fetch_sub(1, Ordering::Relaxed);
            });
        }
    }

    fn converse(&self, mut stream: TcpStream, api: &Api) -> std::io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        let (start, mut head) = (Instant::now(), Vec::new());
        let response = loop {
            let mut chunk = [0; 8192];
            let length = stream.read(&mut chunk)?;
            if length == 0 || start.elapsed() > PATIENCE {
                return Ok(());
            }
            head.extend(&chunk[..length]);
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut request = httparse::Request::new(&mut headers);
            match request.parse(&head) {
                Ok(httparse::Status::Complete(_)) => break self.answer(&request, api),
                Ok(httparse::Status::Partial) if head.len() <= MAX_HEAD => {}
                _ => {
                    break Response::refusal(
                        "400 Bad Request",
                        "This is not an HTTP request of at most 64 KiB.",
                    );
                }
            }
        };
        let Response {
            status,
            content_type,
            body,
        } = response;
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}; charset=utf-8\r\nContent-Length: {}\r\n{HEADERS}\r\n",
            body.len()
        );
        stream.write_all(head.as_bytes())?;
        stream.write_all(&body)
    }

    fn answer(&self, request: &httparse::Request, api: &Api) -> Response {
        let mut hosts = request
            .headers
            .iter()
            .filter(|header| header.name.eq_ignore_ascii_case("host"));
        if !hosts.next().is_some_and(|host| is_loopback(host.value)) || hosts.next().is_some() {
            return Response::refusal(
                "403 Forbidden",
                "Open the explorer as 127.0.0.1 or localhost.",
            );
        }
        let parts = request
            .path
            .and_then(|path| path.strip_prefix('/')?.split_once('/'));
        let Some((_, target)) = parts.filter(|(token, _)| self.is_token(token)) else {
            return Response::refusal(
                "403 Forbidden",
                "Open the whole address that `outrigger explore` printed. It changes with each start.",
            );
        };
        if request.method != Some("GET") {
            return Response::refusal("405 Method Not Allowed", "The explorer only reads.");
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        api.answer(path, query)
    }

    /// Takes the same time wherever the first difference is.
    fn is_token(&self, guess: &str) -> bool {
        let difference = guess
            .bytes()
            .zip(self.token.bytes())
            .fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b)));
        guess.len() == self.token.len() && difference == 0
    }
}

/// Another site can point its own name at this machine, but cannot send these. Any port passes, for `ssh -L`.
fn is_loopback(host: &[u8]) -> bool {
    let host = String::from_utf8_lossy(host).to_ascii_lowercase();
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(&*host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}
