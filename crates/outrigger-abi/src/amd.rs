//! The names of AMD's chips.

/// What a build has code for unless it asks for others: CDNA 3 and 4, RDNA 3 and 3.5, and RDNA 4.
pub const DEFAULT_CHIPS: &[&str] = &["gfx9-4-generic", "gfx11-generic", "gfx12-generic"];

/// LLVM's generic processors, with the chips that run the code of each.
const GENERIC: [(&str, &str); 6] = [
    ("gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"),
    ("gfx9-4-generic", "gfx942 gfx950"),
    ("gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"),
    (
        "gfx10-3-generic",
        "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    ),
    (
        "gfx11-generic",
        "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    ),
    ("gfx12-generic", "gfx1200 gfx1201"),
];
/// The chips that no generic processor stands for.
const OTHERS: [&str; 2] = ["gfx908", "gfx90a"];

/// Every processor that code can be made for.
pub fn processors() -> impl Iterator<Item = &'static str> {
    let families = GENERIC
        .into_iter()
        .flat_map(|(generic, chips)| [generic].into_iter().chain(chips.split(' ')));
    families.chain(OTHERS)
}

/// Whether code for a processor runs on a chip.
pub fn runs_on(processor: &str, chip: &str) -> bool {
    let covers = |&(generic, chips): &(&str, &str)| {
        generic == processor && chips.split(' ').any(|one| one == chip)
    };
    processor == chip || GENERIC.iter().any(covers)
}
