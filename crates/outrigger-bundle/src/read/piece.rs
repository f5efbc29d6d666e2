//! Where bytes lie, so that they can be fetched later.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::bytes::unpadded_len;
use crate::compression::Codec;
use crate::error::{Error, Result};

/// Smaller files are copied, which is as fast and survives a compiler that rewrites them.
const MAP_FROM: u64 = 16 << 20;

/// The pages of a mapped file are handed back each time this many bytes of it have been read.
const RESIDENT: usize = 8 << 20;

/// A run of bytes in a file, perhaps inside compressed data. It keeps the file alive, and is cheap to clone.
#[derive(Clone)]
pub struct Piece {
    layer: Arc<Layer>,
    range: Range<usize>,
    padded: bool,
}

enum Layer {
    Memory(Vec<u8>),
    Mapped {
        map: memmap2::Mmap,
        touched: AtomicUsize,
    },
    /// Bytes that `source` spells out as escapes or records.
    Decoded {
        source: Piece,
        bytes: Vec<u8>,
    },
    Compressed {
        source: Piece,
        codec: Codec,
        size: usize,
    },
}

/// Room for decompressed data. Keep one for each thread: it is reused, and it remembers what it holds.
#[derive(Default)]
pub struct Buffer {
    holds: Option<Arc<Layer>>,
    bytes: Vec<u8>,
}

impl Piece {
    /// The exact bytes, decompressed into `buffer` if need be.
    pub fn read<'a>(&'a self, buffer: &'a mut Buffer) -> Result<&'a [u8]> {
        let layer = match &*self.layer {
            Layer::Memory(bytes) | Layer::Decoded { bytes, .. } => bytes,
            Layer::Mapped { map, .. } => {
                self.note_read(self.range.len());
                &map[..]
            }
            Layer::Compressed {
                source,
                codec,
                size,
            } => {
                if !buffer
                    .holds
                    .as_ref()
                    .is_some_and(|held| Arc::ptr_eq(held, &self.layer))
                {
                    buffer.holds = None;
                    if buffer.bytes.len() < *size {
                        // Freeing first keeps the peak at one image, and fresh zeros cost nothing until written.
                        buffer.bytes = Vec::new();
                        buffer.bytes = vec![0; *size];
                    }
                    codec
                        .decompress(
                            source.read(&mut Buffer::default())?,
                            &mut buffer.bytes[..*size],
                        )
                        .map_err(|error| source.locate(error))?;
                    buffer.holds = Some(self.layer.clone());
                }
                &buffer.bytes
            }
        };
        let bytes = &layer[self.range.clone()];
        Ok(if self.padded {
            &bytes[..unpadded_len(bytes)]
        } else {
            bytes
        })
    }

    /// The size that the container states. For a fatbin's PTX it counts a few NULs that [`read`](Self::read) drops.
    pub fn size(&self) -> usize {
        self.range.len()
    }

    /// Where the bytes start in the file, or where the compressed or escaped data that holds them does.
    pub fn offset(&self) -> usize {
        self.source().map_or(self.range.start, Self::offset)
    }

    /// How many bytes of the file it takes. Pieces that are compressed together share the total by their sizes.
    pub fn stored_size(&self) -> usize {
        match &*self.layer {
            Layer::Compressed { source, size, .. } => {
                (source.stored_size() as u128 * self.size() as u128 / (*size).max(1) as u128)
                    as usize
            }
            _ => self.size(),
        }
    }

    /// `zstd`, `lz4` or `zlib`, if it lies in compressed data.
    pub fn compression(&self) -> Option<&'static str> {
        match &*self.layer {
            Layer::Compressed { codec, .. } => Some(codec.name()),
            _ => self.source()?.compression(),
        }
    }

    /// Whether it is the file that was opened, from its first byte to its last.
    pub fn is_whole_file(&self) -> bool {
        match &*self.layer {
            Layer::Memory(bytes) => bytes.len() == self.size(),
            Layer::Mapped { map, .. } => map.len() == self.size(),
            _ => false,
        }
    }

    pub(super) fn of_bytes(bytes: Vec<u8>) -> Self {
        Self::whole(bytes.len(), Layer::Memory(bytes))
    }

    pub(super) fn of_file(path: &Path) -> io::Result<Self> {
        // Asked before opening, because opening a pipe waits for a writer.
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Err(io::Error::other("it is a folder; name one file in it"));
        }
        if !metadata.is_file() {
            return Err(io::Error::other(
                "it is not a regular file; save its contents to one first",
            ));
        }
        if metadata.len() < MAP_FROM {
            return std::fs::read(path).map(Self::of_bytes);
        }
        // SAFETY: the mapping is only read, and `Binary::open` requires that nobody rewrites the file in place.
        let map = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
        Ok(Self::whole(
            map.len(),
            Layer::Mapped {
                map,
                touched: AtomicUsize::new(0),
            },
        ))
    }

    /// A part of this piece. The range must lie within it.
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self {
            layer: self.layer.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
            padded: false,
        }
    }

    /// The same piece without the NULs at its end.
    pub(super) fn unpadded(self) -> Self {
        Self {
            padded: true,
            ..self
        }
    }

    /// What this piece expands to.
    pub(super) fn expanded(self, codec: Codec, size: u64) -> Result<Self> {
        let size = codec.check(self.size(), size)?;
        Ok(Self::whole(
            size,
            Layer::Compressed {
                source: self,
                codec,
                size,
            },
        ))
    }

    /// The bytes that this piece spells out.
    pub(super) fn decoded(self, bytes: Vec<u8>) -> Self {
        Self::whole(
            bytes.len(),
            Layer::Decoded {
                source: self,
                bytes,
            },
        )
    }

    /// Turns an offset in this piece into one in the file.
    pub(super) fn locate(&self, error: Error) -> Error {
        let error = error.shifted(self.range.start);
        match self.source() {
            None => error,
            Some(source) => Error::new(
                source.offset(),
                format_args!(
                    "{} (at offset {:#x} of the decoded data)",
                    error.cause, error.offset
                ),
            ),
        }
    }

    /// Keeps the resident part of a mapped file small.
    pub(super) fn note_read(&self, len: usize) {
        let Layer::Mapped { map, touched } = &*self.layer else {
            return;
        };
        if touched.fetch_add(len, Ordering::Relaxed) + len < RESIDENT {
            return;
        }
        touched.store(0, Ordering::Relaxed);
        // SAFETY: the mapping is a read-only view of a file, so a dropped page reads the same when it is next touched.
        #[cfg(unix)]
        let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        #[cfg(not(unix))]
        let _ = map;
    }

    fn whole(len: usize, layer: Layer) -> Self {
        Self {
            layer: Arc::new(layer),
            range: 0..len,
            padded: false,
        }
    }

    fn source(&self) -> Option<&Self> {
        match &*self.layer {
            Layer::Decoded { source, .. } | Layer::Compressed { source, .. } => Some(source),
            Layer::Memory(_) | Layer::Mapped { .. } => None,
        }
    }
}

impl std::fmt::Debug for Piece {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes at {:#x}", self.size(), self.offset())
    }
}
