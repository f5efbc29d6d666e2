//! Files that are cut short, corrupt, or built to exhaust the reader.

use outrigger_bundle::{Binary, Buffer, Search, demangle, fatbin};

use crate::corpus::{bytes, files, list, sound};
use crate::offload::wrap;

fn causes(binary: &Binary) -> String {
    let late = binary
        .images
        .iter()
        .filter_map(|image| image.kernels(&mut Buffer::default()).err());
    binary
        .errors
        .iter()
        .cloned()
        .chain(late)
        .map(|error| format!("{error}\n"))
        .collect()
}

#[test]
fn a_cut_file_is_reported_and_keeps_the_images_before_the_cut() {
    for name in files().keys() {
        let data = bytes(name);
        let whole = list(data.clone());
        let images = sound(&whole);
        // Text that is cut between two declarations is still sound text.
        if name.ends_with(".s") && !name.starts_with("hip/") || name.ends_with(".ptx") {
            continue;
        }
        for cut in [data.len() / 3, data.len() * 2 / 3, data.len() * 9 / 10] {
            let binary = list(&data[..cut]);
            let kept = sound(&binary);
            // A linked PE file ends in padding, and a bitcode's symbol table is optional.
            assert!(
                !causes(&binary).is_empty() || kept == images && !images.is_empty(),
                "{name} cut at {cut}"
            );
            for (image, listed) in images.iter().zip(&whole.images) {
                let piece = &listed.piece;
                let is_verbatim =
                    data[piece.offset()..].starts_with(&image.3) && image.0 != "gcc-lto-gimple";
                if is_verbatim && piece.offset() + piece.size() < cut {
                    assert!(
                        kept.iter().any(|kept| kept.3 == image.3),
                        "{name} cut at {cut} loses {piece:?}"
                    );
                }
            }
            assert!(
                kept.iter()
                    .all(|kept| images.iter().any(|image| image.3 == kept.3)),
                "{name} cut at {cut}: {:?}",
                binary.images
            );
        }
    }
}

#[test]
fn an_error_has_the_offset_and_the_cause() {
    let cut = list(&bytes("cuda/default.fatbin")[..8000]);
    assert_eq!(
        causes(&cut),
        "at offset 0x16b0: a fatbin entry is cut short: it needs 6976 bytes, and 2192 are left\n"
    );
    assert_eq!(sound(&cut).len(), 1);

    for name in ["cuda/k.ptx", "clang-cuda/k-host.s", "sycl/sycl.s"] {
        let data = bytes(name);
        assert!(
            causes(&list(&data[..data.len() / 2])).contains("cut short"),
            "{name}"
        );
    }
    assert!(causes(&list("some words")).contains("not an object file"));
    assert!(causes(&list("")).contains("empty"));
    assert!(causes(&list("!<thin>\n")).contains("ar t"));
}

#[test]
fn the_images_after_a_corrupt_one_are_listed() {
    // In turn: a fatbin's magic, an entry's size, a cubin's header, a zstd frame, and a bundle's magic.
    for (name, offset, lost) in [
        ("cuda/k.exe", 8280, 2),
        ("cuda/default.fatbin", 24, 1),
        ("cuda/default.fatbin", 80, 1),
        ("cuda/compress-all-size.fatbin", 80, 1),
        ("hip/k.exe", 12288, 2),
    ] {
        let mut data = bytes(name);
        let images = sound(&list(data.clone()));
        data[offset..offset + 8].fill(0xee);
        let binary = list(data);
        assert!(
            sound(&binary).ends_with(&images[lost..]),
            "{name} at {offset}"
        );
        assert!(!causes(&binary).is_empty(), "{name} at {offset}");
    }
}

#[test]
fn a_compressed_bundle_must_match_its_checksum() {
    let mut data = bytes("hip/k-ccob-v3.hipfb");
    data[24] ^= 1;
    assert!(causes(&list(data)).contains("checksum"));
}

#[test]
fn a_claimed_size_is_refused_before_it_is_allocated() {
    for (size, cause) in [
        (1_u64 << 40, "limit of 4 GiB"),
        (1 << 30, "the format cannot do"),
    ] {
        let mut data = bytes("cuda/compress-all-speed.fatbin");
        data[16 + 56..][..8].copy_from_slice(&size.to_le_bytes());
        assert!(
            fatbin::entries(&data)
                .next()
                .unwrap()
                .unwrap()
                .bytes()
                .unwrap_err()
                .cause
                .contains(cause)
        );
        let binary = list(data);
        assert!(causes(&binary).contains(cause));
        assert_eq!(sound(&binary).len(), 2);
    }
    assert!(
        causes(&list(".section .nv_fatbin\n.zero 0xffffffffffff\n")).contains("limit of 1 GiB")
    );
}

#[test]
fn nesting_is_limited() {
    let nest = |levels| (0..levels).fold(bytes("cuda/k.ptx"), |inner, _| wrap(&[], &inner));
    assert_eq!(sound(&list(nest(31))).len(), 1);
    assert!(causes(&list(nest(32))).contains("limit of 32 levels"));
}

#[test]
fn entries_that_share_their_bytes_cannot_multiply_without_end() {
    let bundle = |inner: Vec<u8>, _| {
        let id = b"hip-amdgcn";
        let words = [32 + 16 * (24 + id.len()), inner.len(), id.len()]
            .map(|word| (word as u64).to_le_bytes());
        [
            b"__CLANG_OFFLOAD_BUNDLE__",
            &16_u64.to_le_bytes()[..],
            &[words.as_flattened(), id].concat().repeat(16),
            &inner,
        ]
        .concat()
    };
    let image = [&b"\0"[..], &[1; 1 << 16]].concat();
    assert!(causes(&list((0..20).fold(image, bundle))).contains("reading stops here"));
}

/// Mutates the corpus. `OUTRIGGER_FUZZ_SECONDS` makes it go on for that long.
#[test]
fn fuzz() {
    let mut seeds: Vec<_> = files().keys().map(|name| bytes(name)).collect();
    // Mutations seldom get through compression or escapes, so the images are seeds too.
    let images: std::collections::BTreeSet<_> = seeds
        .iter()
        .flat_map(|seed| sound(&list(seed.clone())))
        .map(|image| image.3)
        .collect();
    seeds.extend(images);
    let seconds =
        std::env::var("OUTRIGGER_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let start = std::time::Instant::now();
    let mut slowest = std::time::Duration::ZERO;
    let mut case = 0;
    while case < 1500 || start.elapsed().as_secs() < seconds {
        let mut random = fastrand::Rng::with_seed(case);
        let data = mutate(&mut random, &seeds);
        let search = if random.u8(..4) == 0 {
            Search::Everywhere
        } else {
            Search::Sections
        };
        let began = start.elapsed();
        assert!(
            std::panic::catch_unwind(|| read_all(data, search)).is_ok(),
            "case {case}"
        );
        slowest = slowest.max(start.elapsed() - began);
        case += 1;
    }
    println!("{case} cases; the slowest took {slowest:?}");
}

fn read_all(data: Vec<u8>, search: Search) {
    let len = data.len();
    for entry in fatbin::entries(&data).flatten() {
        assert!(entry.bytes().err().is_none_or(|error| error.offset <= len));
    }
    let binary = Binary::from_bytes(data, search);
    let mut errors = binary.errors;
    let mut symbols = Vec::new();
    let mut buffer = Buffer::default();
    for image in &binary.images {
        assert!(image.piece.offset() <= len);
        match image.kernels(&mut buffer) {
            Ok(kernels) => symbols.extend(kernels.into_iter().flatten().map(|kernel| kernel.name)),
            Err(error) => errors.push(error),
        }
        errors.extend(image.read(&mut buffer).err());
    }
    assert!(demangle(symbols.iter().map(String::as_str)).len() <= symbols.len());
    assert!(
        binary
            .host
            .is_none_or(|host| host.piece.read(&mut buffer).is_ok())
    );
    assert!(
        errors
            .iter()
            .all(|error| error.offset <= len && !error.cause.is_empty()),
        "{errors:?}"
    );
}

fn mutate(random: &mut fastrand::Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    const MARKS: [&[u8]; 8] = [
        b"\x7fELF",
        b"\x50\xed\x55\xba",
        b"\x10\xff\x10\xad",
        b"__CLANG",
        b"CCOB",
        b"BC\xc0\xde",
        b"CTNI",
        b"amdhsa.",
    ];
    let mut data = random.choice(seeds).unwrap().clone();
    for _ in 0..1 << random.u8(..5) {
        let len = data.len();
        if len < 16 {
            break;
        }
        // Headers and tables lie at the start, at the end, and after magics.
        let at = match random.u8(..5) {
            0 => random.usize(..len.min(128)),
            1 => len - random.usize(1..=len.min(2048)),
            2 => random.usize(..len),
            _ => {
                let from = random.usize(..len);
                let mark = memchr::memmem::find(&data[from..], random.choice(MARKS).unwrap());
                (from + mark.unwrap_or(0) + random.usize(..160)).min(len - 1)
            }
        };
        match random.u8(..16) {
            0 => data.truncate(at),
            1 => drop(data.drain(at..len.min(at + random.usize(1..64)))),
            2 => {
                let other = random.choice(seeds).unwrap();
                let from = if random.bool() {
                    0
                } else {
                    random.usize(..other.len())
                };
                data.splice(
                    at..at,
                    other[from..].iter().copied().take(random.usize(..8192)),
                );
            }
            3..8 => data[at] ^= 1 << random.u8(..8),
            8..10 => data[at] = random.u8(..),
            _ => {
                let width = 2 << random.u8(..3);
                let values = [
                    0,
                    1,
                    u64::MAX,
                    u64::MAX - 7,
                    u64::MAX >> 1,
                    1 << 31,
                    len as u64,
                    random.u64(..len as u64),
                ];
                let at = at.min(len - width) / width * width;
                data[at..at + width]
                    .copy_from_slice(&random.choice(values).unwrap().to_le_bytes()[..width]);
            }
        }
    }
    data
}
