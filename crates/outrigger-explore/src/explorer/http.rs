//! The server, and the checks that keep everyone but the page out.
//!
//! The token is the first part of every path. A cookie would also go to every other port of this host.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result, anyhow};
use axum::body::Bytes;
use axum::handler::HandlerWithoutStateExt;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::IntoResponse;
use subtle::ConstantTimeEq;

use super::api::Api;

/// No script but the page's own runs, and none can turn a string into markup. The editor writes its own styles.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
}

#[derive(Clone)]
pub struct Response {
    status: StatusCode,
    content_type: &'static str,
    body: Bytes,
}

impl Response {
    pub fn ok(content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self {
            status: StatusCode::OK,
            content_type,
            body: body.into(),
        }
    }

    pub fn refusal(status: StatusCode, reason: impl Into<Bytes>) -> Self {
        Self {
            status,
            ..Self::ok("text/plain", reason)
        }
    }

    pub fn size(&self) -> usize {
        self.body.len()
    }
}

impl IntoResponse for Response {
    fn into_response(self) -> axum::response::Response {
        let content_type = [(
            CONTENT_TYPE,
            format!("{}; charset=utf-8", self.content_type),
        )];
        (self.status, HEADERS, content_type, self.body).into_response()
    }
}

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = listener
            .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
        listener.set_nonblocking(true)?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let token = format!("{:032x}", u128::from_le_bytes(secret));
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token,
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Returns only if it cannot start.
    pub fn serve(self, api: &'static Api) -> std::io::Result<()> {
        let token: &str = self.token.leak();
        // An answer may wait for a build or for a compiler.
        let handle = move |request: Parts| async move {
            let answered = tokio::task::spawn_blocking(move || answer(&request, token, api)).await;
            answered.unwrap_or_else(|panic| {
                Response::refusal(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string())
            })
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            axum::serve(
                tokio::net::TcpListener::from_std(self.listener)?,
                handle.into_make_service(),
            )
            .await
        })
    }
}

fn answer(request: &Parts, token: &str, api: &Api) -> Response {
    let hosts = Vec::from_iter(request.headers.get_all(HOST));
    if !matches!(hosts[..], [host] if is_loopback(host)) {
        return Response::refusal(
            StatusCode::FORBIDDEN,
            "Open the explorer as 127.0.0.1 or localhost.",
        );
    }
    let parts = request
        .uri
        .path()
        .strip_prefix('/')
        .and_then(|path| path.split_once('/'));
    let Some((_, path)) =
        parts.filter(|(guess, _)| guess.as_bytes().ct_eq(token.as_bytes()).into())
    else {
        return Response::refusal(
            StatusCode::FORBIDDEN,
            "Open the whole address that `outrigger explore` printed. It changes with each start.",
        );
    };
    if request.method != Method::GET {
        return Response::refusal(StatusCode::METHOD_NOT_ALLOWED, "The explorer only reads.");
    }
    api.answer(path, request.uri.query().unwrap_or_default())
}

/// Another site can point its own name at this machine, but cannot send these. Any port passes, for `ssh -L`.
fn is_loopback(host: &HeaderValue) -> bool {
    let host = String::from_utf8_lossy(host.as_bytes()).to_ascii_lowercase();
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(&*host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}
