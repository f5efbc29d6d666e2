//! Decompression to a stated size, within a limit.

use crate::error::{Error, Result};

/// The most bytes that one compressed piece may expand to.
pub const MAX_DECOMPRESSED: u64 = 4 << 30;

/// A compression format, with the fastest or the lightest library that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Lz4,
    /// In pure Rust, for programs that link the simulator.
    PortableZstd,
    #[cfg(feature = "read")]
    Zstd,
    #[cfg(feature = "read")]
    Zlib,
}

impl Codec {
    pub fn name(self) -> &'static str {
        self.name_and_best_ratio().0
    }

    /// Refuses a size that is beyond the limit, or that `stored` bytes cannot hold, before anything is allocated.
    pub fn check(self, stored: usize, size: u64) -> Result<usize> {
        let (name, best_ratio) = self.name_and_best_ratio();
        let refuse = |why: &str| {
            Error::new(
                0,
                format_args!("{stored} bytes of {name} data claim to hold {size}, {why}"),
            )
        };
        if size > MAX_DECOMPRESSED {
            return Err(refuse(&format!(
                "which is over the limit of {} GiB",
                MAX_DECOMPRESSED >> 30
            )));
        }
        if size > (stored as u64).saturating_mul(best_ratio) {
            return Err(refuse("which the format cannot do"));
        }
        usize::try_from(size).map_err(|_| refuse("which needs a 64-bit program"))
    }

    /// Expands `stored`, which must fill `output` exactly.
    pub fn decompress(self, stored: &[u8], output: &mut [u8]) -> Result<()> {
        let written = match self {
            Self::Lz4 => {
                lz4_flex::block::decompress_into(stored, output).map_err(|error| error.to_string())
            }
            Self::PortableZstd => ruzstd::decoding::FrameDecoder::new()
                .decode_all(stored, output)
                .map_err(|error| error.to_string()),
            #[cfg(feature = "read")]
            Self::Zstd => zstd_safe::decompress(output, stored)
                .map_err(|code| zstd_safe::get_error_name(code).to_lowercase()),
            #[cfg(feature = "read")]
            Self::Zlib => miniz_oxide::inflate::decompress_slice_iter_to_slice(
                output,
                [stored].into_iter(),
                true,
                false,
            )
            .map_err(|status| format!("{status:?}")),
        };
        let cause = match written {
            Ok(written) if written == output.len() => return Ok(()),
            Ok(written) => format!("it holds {written} bytes, not the stated {}", output.len()),
            Err(cause) => cause,
        };
        Err(Error::new(
            0,
            format_args!("the {} data is corrupt: {cause}", self.name()),
        ))
    }

    /// No stream of a format expands by more than its best ratio.
    fn name_and_best_ratio(self) -> (&'static str, u64) {
        match self {
            Self::Lz4 => ("lz4", 255),
            Self::PortableZstd => ("zstd", 1 << 15),
            #[cfg(feature = "read")]
            Self::Zstd => ("zstd", 1 << 15),
            #[cfg(feature = "read")]
            Self::Zlib => ("zlib", 1032),
        }
    }
}
