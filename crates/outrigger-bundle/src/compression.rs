//! Decompression to a stated size, within a limit.

use crate::error::{Error, Result};

/// The most bytes that one compressed piece may expand to.
pub const MAX_DECOMPRESSED: u64 = 4 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Lz4,
    Zstd,
}

impl Codec {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    /// No stream of this format expands by more than this factor.
    fn best_ratio(self) -> u64 {
        match self {
            Self::Lz4 => 255,
            Self::Zstd => 1 << 15,
        }
    }

    /// Refuses a size that is beyond the limit, or that `stored` bytes cannot hold, before anything is allocated.
    pub fn check(self, stored: usize, size: u64) -> Result<usize> {
        let name = self.name();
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
        if size > (stored as u64).saturating_mul(self.best_ratio()) {
            return Err(refuse("which the format cannot do"));
        }
        usize::try_from(size).map_err(|_| refuse("which needs a 64-bit program"))
    }

    /// Expands `stored`, which must give exactly `size` bytes.
    pub fn decompress(self, stored: &[u8], size: u64) -> Result<Vec<u8>> {
        let size = self.check(stored.len(), size)?;
        let mut output = vec![0; size];
        let written = match self {
            Self::Lz4 => lz4_flex::block::decompress_into(stored, &mut output)
                .map_err(|error| error.to_string()),
            Self::Zstd => zstd_into(stored, &mut output),
        };
        let cause = match written {
            Ok(written) if written == size => return Ok(output),
            Ok(written) => format!("it holds {written} bytes, not the stated {size}"),
            Err(cause) => cause,
        };
        Err(Error::new(
            0,
            format_args!("the {} data is corrupt: {cause}", self.name()),
        ))
    }
}

fn zstd_into(stored: &[u8], output: &mut [u8]) -> std::result::Result<usize, String> {
    ruzstd::decoding::FrameDecoder::new()
        .decode_all(stored, output)
        .map_err(|error| error.to_string())
}
