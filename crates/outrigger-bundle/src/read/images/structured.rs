//! Outrigger's structured IR, which is text.

use super::Contents;
use crate::read::Kernel;

pub(in crate::read) const MAGIC: &[u8] = b"; outrigger-ir\n";
pub(super) const KIND: &str = "outrigger-ir";

pub(super) fn read(data: &[u8]) -> Contents {
    let heads = data
        .split(|&byte| byte == b'\n')
        .filter_map(|line| line.strip_prefix(b"kernel "));
    let names = heads.filter_map(|head| head.split(|&byte| byte == b' ').next());
    Contents::new(KIND, None, names.map(Kernel::named).collect())
}
