//! The descent from a file to its innermost images, with the limits that make it end.

use std::ops::Range;

use super::containers::{archive, assembly, bundle, embedded, native, scan, sequence, text_bundle};
use super::format::Format;
use super::images::{self, Contents};
use super::{Binary, Buffer, Host, Image, Kernels, Piece, Search};
use crate::compression::Codec;
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 32;
const MAX_PARTS: usize = 1 << 20;
const MAX_ERRORS: usize = 1000;
/// All parts of a file together, decompressed, may take this many bytes, and `EXPANSION` more for each byte of it.
const BASE_BYTES: u64 = 1 << 30;
const EXPANSION: u64 = 256;

pub(super) fn walk(file: Piece, search: Search) -> Binary {
    let mut walker = Walker {
        binary: Binary::default(),
        search,
        path: Vec::new(),
        depth: 0,
        parts: 0,
        bytes_left: BASE_BYTES + EXPANSION * file.size() as u64,
        stopped: false,
    };
    walker.open(file, &Label::default());
    walker.binary
}

/// What a container says is copied into each of its images, so only the first 256 bytes of a name are kept.
pub(super) fn short_name(name: &[u8]) -> String {
    crate::bytes::text(&name[..name.len().min(256)])
}

/// Bytes at hand, and where they lie. Errors about a span count their offsets from its start.
#[derive(Clone)]
pub(super) struct Span<'a> {
    pub data: &'a [u8],
    pub piece: Piece,
}

impl Span<'_> {
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            data: &self.data[range.clone()],
            piece: self.piece.slice(range),
        }
    }

    pub fn from(&self, start: usize) -> Self {
        self.slice(start..self.data.len())
    }
}

/// What the containers around some bytes say of them.
#[derive(Clone, Default)]
pub(super) struct Label {
    pub role: Role,
    pub kind: Option<String>,
    pub triple: Option<String>,
    /// The architecture by which a runtime picks the image. It overrides the image's own word.
    pub arch: Option<String>,
    /// The architecture to assume if the image does not tell.
    pub arch_hint: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// The file that was asked for, which must have a known format.
    #[default]
    File,
    /// A member of an archive, which may be anything.
    Member,
    /// The host entry of a bundle.
    Host,
    /// Code for a device, even if that device is a CPU.
    Device,
}

impl Label {
    pub fn of(role: Role) -> Self {
        Self {
            role,
            ..Self::default()
        }
    }
}

pub(super) struct Walker {
    pub binary: Binary,
    pub search: Search,
    path: Vec<String>,
    depth: usize,
    parts: usize,
    bytes_left: u64,
    /// A limit was reached, and nothing more is read.
    pub stopped: bool,
}

impl Walker {
    /// Lists whatever `span` is.
    pub fn visit(&mut self, span: &Span, label: &Label) {
        if !self.spend(&span.piece, span.data.len()) {
            return;
        }
        if self.depth == MAX_DEPTH {
            let cause =
                format_args!("containers are nested beyond the limit of {MAX_DEPTH} levels");
            return self.report(span, Error::new(0, cause));
        }
        self.depth += 1;
        let result = self.dispatch(span, label);
        self.depth -= 1;
        if let Err(error) = result {
            self.report(span, error);
        }
        span.piece.note_read(span.data.len());
    }

    fn dispatch(&mut self, span: &Span, label: &Label) -> Result<()> {
        let on_host = label.role != Role::Device;
        match Format::of(span.data) {
            Format::Fatbin
            | Format::Bundle
            | Format::CompressedBundle
            | Format::Offload
            | Format::Zstd => {
                sequence::visit(self, span, label, &sequence::Sizes::new());
            }
            Format::TextBundle => text_bundle::visit(self, span),
            Format::Archive => archive::visit(self, span, label)?,
            Format::Universal => archive::visit_universal(self, span, label)?,
            Format::Native(kind) if on_host => native::visit(self, span, kind),
            Format::Assembly if on_host => assembly::visit(self, span),
            format @ (Format::Bitcode | Format::LlvmText) if on_host => {
                embedded::visit_llvm(self, span, format, label)
            }
            Format::Unknown if on_host => self.unknown(span, label.role)?,
            Format::Zebin | Format::Native("elf")
                if bundle::visit_spirv_wrapper(self, span, label) => {}
            format => self.image(span, format, images::read(format, span.data), label),
        }
        Ok(())
    }

    fn unknown(&mut self, span: &Span, role: Role) -> Result<()> {
        if role == Role::Host {
            self.host(span, "unknown", None);
        }
        let before = self.binary.images.len();
        if self.search == Search::Everywhere || role == Role::File {
            scan::visit(self, span, scan::ALL);
        }
        let searched_with_success =
            self.search == Search::Everywhere && self.binary.images.len() > before;
        match role {
            Role::File if span.data.is_empty() => Err(Error::new(0, "the file is empty")),
            Role::File if !searched_with_success => Err(Error::new(
                0,
                format_args!(
                    "this is not an object file, a library, an executable, assembly text or device code: it starts with \"{}\"",
                    span.data[..span.data.len().min(8)].escape_ascii()
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Fetches and lists a piece that is not at hand.
    pub fn open(&mut self, piece: Piece, label: &Label) {
        self.with_bytes(piece, |walker, span| walker.visit(span, label));
    }

    pub fn with_bytes(&mut self, piece: Piece, visit: impl FnOnce(&mut Self, &Span)) {
        match piece.read(&mut Buffer::default()) {
            Ok(data) => visit(
                self,
                &Span {
                    data,
                    piece: piece.clone(),
                },
            ),
            Err(error) => self.record(error),
        }
    }

    /// What `span` expands to, if the limits allow it. Nothing is decompressed yet.
    pub fn expand(&mut self, span: &Span, codec: Codec, size: u64) -> Option<Piece> {
        match span.piece.clone().expanded(codec, size) {
            Ok(piece) => self.spend(&span.piece, piece.size()).then_some(piece),
            Err(error) => {
                self.report(span, error);
                None
            }
        }
    }

    /// Runs `visit` inside the container's part called `name`.
    pub fn inside<T>(&mut self, name: &[u8], visit: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(short_name(name));
        let result = visit(self);
        self.path.pop();
        result
    }

    /// Records the host piece. The outermost one holds the others.
    pub fn host(&mut self, span: &Span, kind: &'static str, arch: Option<String>) {
        let piece = span.piece.clone();
        self.binary.host.get_or_insert(Host { kind, arch, piece });
    }

    pub fn image(
        &mut self,
        span: &Span,
        format: Format,
        contents: Result<Contents>,
        label: &Label,
    ) {
        let damaged = contents.is_err();
        let contents = contents.unwrap_or_else(|error| {
            self.report(span, error);
            Contents::opaque(images::kind(format))
        });
        let kind = match (&label.kind, format) {
            (Some(kind), Format::Unknown | Format::Assembly) => kind.clone(),
            _ => contents.kind.to_owned(),
        };
        self.binary.images.push(Image {
            kind,
            arch: label
                .arch
                .clone()
                .or(contents.arch)
                .or_else(|| label.arch_hint.clone()),
            triple: contents.triple.or_else(|| label.triple.clone()),
            path: self.path.clone(),
            damaged,
            piece: span.piece.clone(),
            kernels: Kernels::Read(contents.kernels),
        });
    }

    /// Records an image that its container describes in full.
    pub fn described_image(
        &mut self,
        piece: Piece,
        kind: &str,
        arch: Option<String>,
        kernels: Kernels,
    ) {
        let path = self.path.clone();
        self.binary.images.push(Image {
            kind: kind.to_owned(),
            arch,
            triple: None,
            path,
            damaged: false,
            piece,
            kernels,
        });
    }

    pub fn report(&mut self, span: &Span, error: Error) {
        self.record(span.piece.locate(error));
        if self.binary.errors.len() == MAX_ERRORS {
            self.stop(&span.piece, format_args!("{MAX_ERRORS} errors"));
        }
    }

    /// Counts a part of `len` bytes against the limits, and says whether to go on.
    pub fn spend(&mut self, piece: &Piece, len: usize) -> bool {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            self.stop(piece, format_args!("{MAX_PARTS} parts"));
        }
        self.spend_bytes(piece, len)
    }

    pub fn spend_bytes(&mut self, piece: &Piece, len: usize) -> bool {
        match self.bytes_left.checked_sub(len as u64) {
            Some(left) => self.bytes_left = left,
            None => self.stop(
                piece,
                format_args!(
                    "{} GiB and {EXPANSION} times its own size, once expanded",
                    BASE_BYTES >> 30
                ),
            ),
        }
        !self.stopped
    }

    fn stop(&mut self, piece: &Piece, limit: std::fmt::Arguments) {
        self.record(piece.locate(Error::new(
            0,
            format_args!("reading stops here: the file is at the limit of {limit}"),
        )));
        self.stopped = true;
    }

    fn record(&mut self, error: Error) {
        if !self.stopped {
            self.binary.errors.push(Error {
                path: self.path.clone(),
                ..error
            });
        }
    }
}
