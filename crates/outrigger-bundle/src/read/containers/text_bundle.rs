//! Clang's offload bundle in text form: payloads between marker comments. A payload may be binary.

use memchr::memmem;

use super::bundle;
use crate::error::Error;
use crate::read::walk::{Span, Walker};

pub(in crate::read) const START: &[u8] = b" __CLANG_OFFLOAD_BUNDLE____START__ ";
const END: &[u8] = b" __CLANG_OFFLOAD_BUNDLE____END__ ";

pub(in crate::read) fn starts(data: &[u8]) -> bool {
    let data = data.trim_ascii_start();
    [&b"#"[..], b";", b"//"].iter().any(|comment| {
        data.strip_prefix(*comment)
            .is_some_and(|rest| rest.starts_with(START))
    })
}

pub(in crate::read) fn visit(walker: &mut Walker, span: &Span) {
    let data = span.data;
    let mut starts = memmem::find_iter(data, START).peekable();
    while let Some(marker) = starts.next().filter(|_| !walker.stopped) {
        let limit = starts.peek().copied().unwrap_or(data.len());
        let entry = span.slice(marker..limit);
        let line_len = memchr::memchr(b'\n', entry.data).map_or(entry.data.len(), |at| at + 1);
        let (line, body) = entry.data.split_at(line_len);
        let id = line[START.len()..].trim_ascii();
        let Some(end) = memmem::find(body, END) else {
            let error = Error::new(
                0,
                "a bundle's entry is cut short: its end marker is missing",
            );
            walker.inside(id, |walker| walker.report(&entry, error));
            continue;
        };
        // The line break before the end marker belongs to the marker.
        let mut len = memchr::memrchr(b'\n', &body[..end]).unwrap_or(0);
        if line.ends_with(b"\r\n") && body[..len].ends_with(b"\r") {
            len -= 1;
        }
        if len > 0 {
            bundle::visit_entry(walker, &entry.slice(line_len..line_len + len), id);
        }
        if let Some(stray) = memmem::find(&body[end + 1..], END) {
            walker.report(
                &entry,
                Error::new(
                    line_len + end + 1 + stray,
                    "a bundle's entry has lost its start marker",
                ),
            );
        }
    }
}
