//! Which images a GPU can load.

use std::str::FromStr;

use super::Image;

/// A GPU, named by its architecture: `sm_86`, `8.6`, `gfx1100` or `gfx90a:xnack-`.
#[derive(Clone, Debug)]
pub struct Card(Vendor);

#[derive(Clone, Debug)]
enum Vendor {
    Nvidia(u32),
    Amd(String),
}

/// Tegra chips take only machine code that was made for them.
const TEGRA: [u32; 7] = [32, 53, 62, 72, 87, 101, 110];

const AMD_GENERIC: [(&str, &[&str]); 6] = [
    (
        "gfx9-generic",
        &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    ),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx110", "gfx115"]),
    ("gfx12-generic", &["gfx120"]),
];

impl FromStr for Card {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let capability = || {
            let (major, minor) = name.split_once('.')?;
            let minor = minor.parse::<u32>().ok().filter(|&minor| minor < 10)?;
            Some(u32::from(major.parse::<u8>().ok()?) * 10 + minor)
        };
        if name
            .strip_prefix("gfx")
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        {
            return Ok(Self(Vendor::Amd(name.to_owned())));
        }
        let number = sm(name).map(|(number, _)| number).or_else(capability);
        number
            .map(|number| Self(Vendor::Nvidia(number)))
            .ok_or("name the card's architecture, such as sm_86, 8.6 or gfx1100")
    }
}

impl std::fmt::Display for Card {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Vendor::Nvidia(number) => write!(f, "sm_{number}"),
            Vendor::Amd(name) => f.write_str(name),
        }
    }
}

impl Card {
    /// Whether the card's driver takes `image`, as machine code or by compiling it. IR that needs a linker does not count.
    pub fn loads(&self, image: &Image) -> bool {
        let arch = image.arch.as_deref().unwrap_or_default();
        match (&self.0, image.kind.as_str()) {
            (&Vendor::Nvidia(card), kind @ ("cubin" | "ptx")) => {
                sm(arch).is_some_and(|(built, suffix)| {
                    let same_family = built / 10 == card / 10 && built <= card;
                    match (kind, suffix) {
                        (_, "a") => built == card,
                        ("ptx", "") => built <= card,
                        ("cubin", _) if TEGRA.contains(&card) || TEGRA.contains(&built) => {
                            built == card
                        }
                        _ => same_family,
                    }
                })
            }
            (Vendor::Amd(card), "hsaco") => amd_loads(card, arch),
            (Vendor::Amd(_), "spirv") => arch == "amdgcnspirv",
            _ => false,
        }
    }
}

fn sm(arch: &str) -> Option<(u32, &str)> {
    let rest = arch.strip_prefix("sm_")?;
    let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest);
    Some((digits.parse().ok()?, &rest[digits.len()..]))
}

fn amd_loads(card: &str, arch: &str) -> bool {
    let (mut card, mut built) = (card.split(':'), arch.split(':'));
    let (chip, target) = (
        card.next().unwrap_or_default(),
        built.next().unwrap_or_default(),
    );
    let covers = |&(generic, chips): &(&str, &[&str])| {
        generic == target && chips.iter().any(|start| chip.starts_with(start))
    };
    // A feature that either side leaves out suits both of its settings.
    let clash = |wanted: &str| {
        card.clone().any(|set| {
            set != wanted && set.trim_end_matches(['+', '-']) == wanted.trim_end_matches(['+', '-'])
        })
    };
    (chip == target || AMD_GENERIC.iter().any(covers)) && !built.any(clash)
}
