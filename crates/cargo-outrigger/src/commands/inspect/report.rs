//! What `inspect` and `extract` say of a file. The fields of these types are their JSON.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Context;
use outrigger_bundle::{Binary, Buffer, Error, Image, Kernel, demangle};
use rayon::prelude::*;
use serde::Serialize;

use crate::commands::escape;
use crate::commands::selection::Selection;

const VERSION: u32 = 1;

/// Gets an image's number and bytes, and may name the file it wrote them to.
type Save<'s> = dyn Fn(usize, &Image, &[u8]) -> anyhow::Result<Option<String>> + Sync + 's;

#[derive(Serialize)]
pub struct Report<'a> {
    version: u32,
    pub host: Option<HostRow<'a>>,
    pub images: Vec<ImageRow<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<ManifestRow>,
    pub errors: Vec<ErrorRow>,
    /// How many images the file has before any filter.
    #[serde(skip)]
    pub unfiltered: usize,
}

#[derive(Serialize)]
pub struct HostRow<'a> {
    pub kind: &'a str,
    pub arch: Option<&'a str>,
    pub size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Serialize)]
pub struct ImageRow<'a> {
    pub number: usize,
    pub kind: &'a str,
    pub arch: Option<&'a str>,
    pub triple: Option<&'a str>,
    pub size: usize,
    pub stored_size: usize,
    pub compression: Option<&'a str>,
    pub offset: usize,
    pub path: &'a [String],
    pub damaged: bool,
    pub kernels_known: bool,
    pub kernels: Vec<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

#[derive(Serialize)]
pub struct ManifestRow {
    pub size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Serialize)]
pub struct ErrorRow {
    offset: usize,
    path: Vec<String>,
    cause: String,
}

impl<'a> Report<'a> {
    /// The selected images as their containers describe them.
    pub fn of_headers(binary: &'a Binary, selection: &Selection) -> Self {
        let rows = selected(binary, selection).map(|(number, image)| ImageRow::new(number, image));
        Self::new(binary, rows.collect(), Vec::new())
    }

    /// Reads the selected images on all cores, and passes each to `save`.
    pub fn of_contents(
        binary: &'a Binary,
        selection: &Selection,
        save: &Save,
    ) -> anyhow::Result<Self> {
        let mut selected: Vec<_> = selected(binary, selection).collect();
        let Some(text) = &selection.kernel else {
            return Self::read(binary, &selected, save);
        };
        // Which images to save is known only once all their kernels are.
        let mut report = Self::read(binary, &selected, &|_, _, _| Ok(None))?;
        let demangled = report.demangled();
        let matches = |symbol: &&str| {
            symbol.contains(text)
                || demangled
                    .get(symbol)
                    .is_some_and(|name| name.contains(text))
        };
        let wanted: HashSet<_> = report
            .symbols()
            .filter(matches)
            .map(str::to_owned)
            .collect();
        report.images.retain_mut(|image| {
            image.kernels.retain(|kernel| wanted.contains(&kernel.name));
            !image.kernels.is_empty()
        });
        selected.retain(|(number, _)| {
            report
                .images
                .binary_search_by_key(number, |image| image.number)
                .is_ok()
        });
        for (image, saved) in report
            .images
            .iter_mut()
            .zip(Self::read(binary, &selected, save)?.images)
        {
            image.file = saved.file;
        }
        Ok(report)
    }

    fn read(
        binary: &'a Binary,
        selected: &[(usize, &'a Image)],
        save: &Save,
    ) -> anyhow::Result<Self> {
        let read = |buffer: &mut Buffer, (number, image): (usize, &'a Image)| {
            let (size, file) = match image.read(buffer) {
                Ok(bytes) => (bytes.len(), save(number, image, bytes)?),
                Err(error) => return Ok((None, Some(error))),
            };
            let (kernels, error) = image
                .kernels(buffer)
                .map_or_else(|error| (None, Some(error)), |kernels| (kernels, None));
            let row = ImageRow {
                size,
                damaged: image.damaged || error.is_some(),
                kernels_known: kernels.is_some(),
                kernels: kernels.unwrap_or_default(),
                file,
                ..ImageRow::new(number, image)
            };
            Ok((Some(row), error))
        };
        // Images that are compressed together stay with one worker, whose buffer then expands them once.
        let groups = selected.par_chunk_by(|(_, a), (_, b)| {
            a.piece.compression().is_some() && a.piece.offset() == b.piece.offset()
        });
        let results: anyhow::Result<Vec<Vec<_>>> = groups
            .map_init(Buffer::default, |buffer, group| {
                group.iter().map(|&image| read(buffer, image)).collect()
            })
            .collect();
        let (rows, errors): (Vec<_>, Vec<_>) = results?.into_iter().flatten().unzip();
        Ok(Self::new(
            binary,
            rows.into_iter().flatten().collect(),
            errors.into_iter().flatten().collect(),
        ))
    }

    fn new(binary: &'a Binary, images: Vec<ImageRow<'a>>, more_errors: Vec<Error>) -> Self {
        let errors = binary.errors.iter().cloned().chain(more_errors);
        Self {
            version: VERSION,
            host: binary.host.as_ref().map(|host| HostRow {
                kind: host.kind,
                arch: host.arch.as_deref(),
                size: host.piece.size(),
                file: None,
            }),
            images,
            manifests: binary
                .manifests
                .iter()
                .map(|piece| ManifestRow {
                    size: piece.size(),
                    file: None,
                })
                .collect(),
            errors: errors
                .map(
                    |Error {
                         offset,
                         path,
                         cause,
                     }| ErrorRow {
                        offset,
                        path,
                        cause,
                    },
                )
                .collect(),
            unfiltered: binary.images.len(),
        }
    }

    /// The readable names of the mangled kernels.
    pub fn demangled(&self) -> HashMap<&str, String> {
        demangle(self.symbols())
    }

    fn symbols(&self) -> impl Iterator<Item = &str> {
        self.images
            .iter()
            .flat_map(|image| &image.kernels)
            .map(|kernel| kernel.name.as_str())
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(escape::Json(&mut *out), self)?;
        writeln!(out)
    }

    /// Prints with `write`, then says what could not be read.
    pub fn finish(
        &self,
        selection: &Selection,
        write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            result => result.context("cannot write the listing")?,
        }
        if self.errors.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        let mut out = io::stderr().lock();
        for ErrorRow {
            offset,
            path,
            cause,
        } in &self.errors
        {
            let error = Error {
                offset: *offset,
                path: path.clone(),
                cause: cause.clone(),
            };
            let _ = writeln!(
                out,
                "error: {} {}",
                selection.shown_file(),
                escape::for_terminal(&error.to_string())
            );
        }
        let _ = writeln!(
            out,
            "note: all that could be read is listed; if the file is damaged, build or fetch it again"
        );
        Ok(ExitCode::FAILURE)
    }
}

impl<'a> ImageRow<'a> {
    fn new(number: usize, image: &'a Image) -> Self {
        Self {
            number,
            kind: &image.kind,
            arch: image.arch.as_deref(),
            triple: image.triple.as_deref(),
            size: image.piece.size(),
            stored_size: image.piece.stored_size(),
            compression: image.piece.compression(),
            offset: image.piece.offset(),
            path: &image.path,
            damaged: image.damaged,
            kernels_known: false,
            kernels: Vec::new(),
            file: None,
        }
    }
}

/// Images are numbered from 1 before filtering, so that a number means the same under every filter.
fn selected<'a>(
    binary: &'a Binary,
    selection: &Selection,
) -> impl Iterator<Item = (usize, &'a Image)> {
    (1..)
        .zip(&binary.images)
        .filter(|(_, image)| selection.takes(image))
}
