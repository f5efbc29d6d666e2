//! `argv` and `envp`, each as one block: the pointers, a null, and then the strings.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

const POINTER: usize = size_of::<u64>();

/// The loader's own, as `NAME=value`.
pub fn environment() -> Vec<OsString> {
    let join = |(name, value)| OsString::from_iter([name, "=".into(), value]);
    std::env::vars_os().map(join).collect()
}

/// The block as it must be at that address. Its size is the same at any.
pub fn block(strings: &[OsString], address: u64) -> Vec<u8> {
    let mut bytes = vec![0; (strings.len() + 1) * POINTER];
    for (index, string) in strings.iter().enumerate() {
        let pointer = address + bytes.len() as u64;
        bytes[index * POINTER..][..POINTER].copy_from_slice(&pointer.to_le_bytes());
        bytes.extend(string.as_bytes().iter().chain(&[0]));
    }
    bytes
}
