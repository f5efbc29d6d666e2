//! What the page may ask for. `page/src/api.js` describes the same messages.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::json;

use super::Session;
use super::http::Response;
use super::remarks::Findings;
use super::snapshot::Snapshot;
use crate::listing::{Extent, Listing};
use crate::{Code, Route, reader};

/// A browser stays responsive up to about here.
const MAX_LINES: usize = 1_000_000;
const CACHE_BYTES: usize = 256 << 20;

macro_rules! assets {
    ($($path:literal: $content_type:literal,)*) => {
        &[$(($path, $content_type, include_bytes!(concat!("../../page/", $path)))),*]
    };
}

const ASSETS: &[(&str, &str, &[u8])] = assets! {
    "index.html": "text/html",
    "style.css": "text/css",
    "icon.svg": "image/svg+xml",
    "src/api.js": "text/javascript",
    "src/code-pane.js": "text/javascript",
    "src/dom.js": "text/javascript",
    "src/editor.js": "text/javascript",
    "src/finder.js": "text/javascript",
    "src/images.js": "text/javascript",
    "src/links.js": "text/javascript",
    "src/loops.js": "text/javascript",
    "src/main.js": "text/javascript",
    "src/matches.js": "text/javascript",
    "src/reasons.js": "text/javascript",
    "src/rows.js": "text/javascript",
    "src/source-pane.js": "text/javascript",
    "src/syntax.js": "text/javascript",
    "src/view.js": "text/javascript",
    "vendor/codemirror.js": "text/javascript",
    "vendor/LICENSE.txt": "text/plain",
};

pub struct Api {
    pub session: Session,
    /// The latest answers by their queries, which name their builds.
    cache: Mutex<VecDeque<(String, Response)>>,
}

struct Query(HashMap<String, String>);

impl Query {
    fn text(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.text(key)?.parse().ok()
    }

    /// The place in `list` that `key` numbers, from 0.
    fn index<T>(&self, key: &str, list: &[T]) -> Result<usize> {
        let index = self.number(key).filter(|&index| index < list.len() as u64);
        Ok(index.with_context(|| format!("there is no such {key}"))? as usize)
    }

    fn item<'a, T>(&self, key: &str, list: &'a [T]) -> Result<&'a T> {
        Ok(&list[self.index(key, list)?])
    }
}

impl Api {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            cache: Mutex::default(),
        }
    }

    pub fn answer(&self, path: &str, raw_query: &str) -> Response {
        let query = Query(
            form_urlencoded::parse(raw_query.as_bytes())
                .into_owned()
                .collect(),
        );
        let (result, status) = match path {
            "state" => (self.state(&query), StatusCode::INTERNAL_SERVER_ERROR),
            "listing" | "findings" | "kernels" => (
                self.of_build(path, raw_query, &query),
                StatusCode::UNPROCESSABLE_ENTITY,
            ),
            "source" => {
                let text = self
                    .session
                    .sources
                    .read(query.text("path").unwrap_or_default());
                (
                    text.map(|text| Response::ok("text/plain", text)),
                    StatusCode::NOT_FOUND,
                )
            }
            _ => {
                let asset = ASSETS
                    .iter()
                    .find(|(name, ..)| *name == if path.is_empty() { "index.html" } else { path });
                (
                    asset
                        .map(|(_, content_type, body)| Response::ok(content_type, *body))
                        .context("there is no such page"),
                    StatusCode::NOT_FOUND,
                )
            }
        };
        result.unwrap_or_else(|error| Response::refusal(status, format!("{error:#}")))
    }

    fn state(&self, query: &Query) -> Result<Response> {
        let progress = self.session.progress_after(query.number("seen"));
        to_json(&json!({
            "version": progress.version,
            "title": self.session.subject.title(),
            "building": progress.building,
            "error": progress.error,
            "diagnostics": progress.diagnostics,
            "opened": self.session.sources.opened(),
            "sources": self.session.sources.approved(),
            "build": progress.snapshot.as_ref().map(|snapshot| &snapshot.overview),
        }))
    }

    fn of_build(&self, path: &str, raw_query: &str, query: &Query) -> Result<Response> {
        let key = format!("{path}?{raw_query}");
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, response)) = cache().iter().find(|(known, _)| *known == key) {
            return Ok(response.clone());
        }
        let snapshot = self
            .session
            .progress()
            .snapshot
            .clone()
            .context("nothing has been built yet")?;
        ensure!(
            query.number("build") == Some(snapshot.overview.number),
            "a newer build has replaced this one"
        );

        let response = match path {
            "findings" => {
                let index = query.index("loop", &snapshot.overview.loops)?;
                to_json(&Findings::measure(&self.session, &snapshot, index))
            }
            "kernels" => to_json(
                &snapshot
                    .kernels
                    .search(query.text("only").unwrap_or_default()),
            ),
            _ => self.with_sources(self.listing(&snapshot, query)?),
        }?;

        let mut cache = cache();
        cache.push_back((key, response.clone()));
        while cache
            .iter()
            .map(|(_, response)| response.size())
            .sum::<usize>()
            > CACHE_BYTES
        {
            cache.pop_front();
        }
        Ok(response)
    }

    fn with_sources(&self, listing: Listing) -> Result<Response> {
        #[derive(Serialize)]
        struct Answer {
            #[serde(flatten)]
            listing: Listing,
            /// For each of the listing's files, the path under which it may be asked for.
            sources: Vec<Option<String>>,
        }
        let sources = listing
            .files
            .iter()
            .map(|file| self.session.sources.approve(file.as_ref()))
            .collect();
        to_json(&Answer { listing, sources })
    }

    fn listing(&self, snapshot: &Snapshot, query: &Query) -> Result<Listing> {
        let extent = Extent {
            only: query.text("only").map(str::to_owned),
            max_lines: MAX_LINES,
        };
        if query.text("loop").is_some() {
            let pass = query.item(
                "pass",
                &query.item("loop", &snapshot.overview.loops)?.passes,
            )?;
            let text = crate::process::read_output(&pass.file)
                .context("cannot read the IR of this pass")?;
            return reader::read(&Code::of_llvm_text(text), &extent);
        }
        let (code, triple) = if query.text("image").is_some() {
            let image = query.item("image", &snapshot.binary.images)?;
            (Code::of_image(image)?, image.triple.as_deref())
        } else {
            (
                Code::of_host(
                    snapshot
                        .binary
                        .host
                        .as_ref()
                        .context("this file has no host code")?,
                )?,
                None,
            )
        };
        let route = Route::find(
            &self.session.settings,
            &code.kind,
            triple,
            query.text("compiler"),
        )?;
        route.list(&code, query.text("variant"), &extent)
    }
}

fn to_json(value: &impl Serialize) -> Result<Response> {
    Ok(Response::ok("application/json", serde_json::to_vec(value)?))
}
