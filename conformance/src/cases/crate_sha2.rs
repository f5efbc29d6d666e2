//! Checks SHA-256 and SHA-512 from `sha2` against the host and against the published digest of `abc`.

use std::hint::black_box;

use outrigger::Device;
use sha2::{Digest, Sha256, Sha512};

use crate::support::{Outcome, bytes, exact, same};

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

pub fn check(dev: &Device) -> Outcome {
    let message = black_box("abc");
    let mut digest = [[0xaau8; 32]];
    dev.for_each(&mut digest, |_, out| *out = Sha256::digest(message).into())?;
    let hex: String = digest[0].iter().map(|b| format!("{b:02x}")).collect();
    same("published digest", &[hex.as_str()], &[ABC])?;

    // The lengths lie on both sides of each padding and block boundary.
    let data = bytes(1, 160);
    let lengths = black_box([0, 1, 55, 56, 63, 64, 65, 111, 112, 119, 120, 127, 128, 129]);
    exact(dev, "SHA-256", 28, [0xaau8; 32], |i, out| {
        *out = Sha256::digest(&data[i..][..lengths[i % 14]]).into();
    })?;
    exact(dev, "SHA-512 in two parts", 14, [0xaau8; 64], |i, out| {
        let (head, tail) = data[..lengths[i]].split_at(lengths[i] / 3);
        out.copy_from_slice(
            &Sha512::new()
                .chain_update(head)
                .chain_update(tail)
                .finalize(),
        );
    })?;
    Ok(())
}
