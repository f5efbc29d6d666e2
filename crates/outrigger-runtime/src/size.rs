//! Sizes that a user gives, such as `512M`.

use crate::{Error, ErrorKind};

/// A number of bytes, or of KiB, MiB or GiB with `K`, `M` or `G` after it.
pub fn parse(text: &str) -> Result<usize, String> {
    let text = text.trim().to_ascii_uppercase();
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let shift = match unit.trim_start() {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    let bytes = shift
        .zip(digits.parse::<usize>().ok())
        .and_then(|(shift, count)| count.checked_mul(1 << shift));
    bytes.ok_or_else(|| "give a number of bytes, such as 65536, 64K, 512M or 2G".into())
}

/// The size in an environment variable, if it is set.
pub fn from_environment(name: &str) -> Result<Option<usize>, Error> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty());
    let read = |text: std::ffi::OsString| {
        parse(&text.to_string_lossy())
            .map_err(|help| Error::new(ErrorKind::Driver, format!("{name} is {text:?}; {help}")))
    };
    text.map(read).transpose()
}

#[cfg(test)]
mod tests {
    #[test]
    fn units_are_binary_and_nonsense_is_refused() {
        assert_eq!(
            ["7", " 2k", "3 MiB", "1G"].map(super::parse),
            [7, 2048, 3 << 20, 1 << 30].map(Ok)
        );
        for text in ["", "M", "-1", "1.5G", "1T", "99999999999999G"] {
            assert!(super::parse(text).is_err(), "{text}");
        }
    }
}
