//! Which code a GPU can run.

use std::fmt;

use outrigger_abi::manifest::Image;

/// The processor of a device.
#[derive(Clone, Debug)]
pub enum Chip {
    /// With its compute capability, such as 90.
    Nvidia(u32),
    /// Likewise. It runs only PTX.
    Simulator(u32),
    /// With its name and modes, such as `gfx90a:sramecc+:xnack-`.
    Amd(String),
}

impl Chip {
    /// The image that suits it best, if it can run any. `label` gives an image's kind and architecture.
    pub fn choose<'a, T>(
        &self,
        images: &'a [T],
        label: impl Fn(&'a T) -> (&'a str, &'a str),
    ) -> Option<&'a T> {
        let fitting = images
            .iter()
            .filter_map(|image| Some((self.fit(label(image))?, image)));
        fitting.max_by_key(|one| one.0).map(|one| one.1)
    }

    /// [Chooses](Self::choose) among the images of one of the program's loops.
    pub fn choose_own<'a>(&self, images: &'a [Image]) -> Option<&'a Image> {
        let kind = match self {
            Chip::Amd(_) => "hsaco",
            _ => "ptx",
        };
        self.choose(images, |image| (kind, &image.arch))
    }

    /// Greater is better: code that needs no compiler or is made for the very chip, and then the newest.
    fn fit(&self, (kind, arch): (&str, &str)) -> Option<(bool, u32)> {
        match (self, kind) {
            (Chip::Amd(own), "hsaco") => {
                let (mut wanted, mut own) = (arch.split(':'), own.split(':'));
                let (name, own_name, modes) = (wanted.next()?, own.next()?, Vec::from_iter(own));
                let runs = outrigger_abi::amd::runs_on(name, own_name);
                (runs && wanted.all(|mode| modes.contains(&mode))).then_some((name == own_name, 0))
            }
            (&(Chip::Nvidia(own) | Chip::Simulator(own)), "ptx")
            | (&Chip::Nvidia(own), "cubin") => {
                let digits = arch.split_once('_')?.1;
                let wanted: u32 = digits.trim_end_matches(['a', 'f']).parse().ok()?;
                let runs = match digits.as_bytes().last()? {
                    b'a' => wanted == own,
                    last if *last == b'f' || kind == "cubin" => {
                        wanted <= own && wanted / 10 == own / 10
                    }
                    _ => wanted <= own,
                };
                runs.then_some((kind == "cubin", wanted))
            }
            _ => None,
        }
    }

    /// What it can run, in words.
    pub fn accepted(&self) -> String {
        match self {
            Chip::Nvidia(_) => format!("a cubin for {self}, or PTX for that or older"),
            Chip::Simulator(_) => format!("PTX for {self} or older"),
            Chip::Amd(_) => format!("an hsaco for {self}"),
        }
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Chip::Nvidia(capability) | Chip::Simulator(capability) => write!(f, "sm_{capability}"),
            Chip::Amd(name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chip_gets_the_closest_image_that_it_can_run() {
        let images = [
            ("cubin", "sm_80"),
            ("cubin", "sm_90a"),
            ("ptx", "sm_70"),
            ("ptx", "sm_100f"),
            ("hsaco", "gfx1101"),
            ("hsaco", "gfx11-generic"),
            ("hsaco", "gfx90a:xnack+"),
        ];
        let check = |chip: Chip, expected: Option<usize>| {
            assert_eq!(
                chip.choose(&images, |image| *image),
                expected.map(|index| &images[index]),
                "{chip}"
            );
        };
        for (capability, index) in [(86, 0), (90, 1), (75, 2), (103, 3), (120, 2)] {
            check(Chip::Nvidia(capability), Some(index));
        }
        check(Chip::Nvidia(61), None);
        check(Chip::Simulator(90), Some(2));
        let amd = |name: &str| Chip::Amd(name.into());
        check(amd("gfx1101"), Some(4));
        check(amd("gfx1150"), Some(5));
        check(amd("gfx90a:sramecc+:xnack+"), Some(6));
        check(amd("gfx90a:sramecc+:xnack-"), None);
        check(amd("gfx1201"), None);
    }
}
