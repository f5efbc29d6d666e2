//! The generator's state: its random numbers, and the names that are in scope.

/// The narrow types come up more often than those of 128 bits, whose code is long.
const INTEGERS: [&str; 18] = [
    "u8", "u8", "i8", "u16", "i16", "i16", "u32", "u32", "u32", "i32", "i32", "u64", "u64", "i64",
    "i64", "usize", "u128", "i128",
];

pub type Integer = &'static str;

#[derive(Clone, Default)]
pub struct Scope {
    /// Each is mutable.
    pub numbers: Vec<(String, Integer)>,
    pub arrays: Vec<(String, Integer)>,
    /// Those of the loops around.
    pub labels: Vec<String>,
}

pub struct Writer {
    state: u64,
    names: usize,
    pub scope: Scope,
}

impl Writer {
    pub fn new(seed: u64) -> Self {
        Writer {
            state: seed.wrapping_mul(0xd134_2543_de82_ef95),
            names: 0,
            scope: Scope::default(),
        }
    }

    /// SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn integer(&mut self) -> Integer {
        self.pick(&INTEGERS)
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// One of the forms, with each `$` and the letter after it replaced by what `hole` gives.
    pub fn fill(
        &mut self,
        forms: &[&str],
        mut hole: impl FnMut(&mut Self, char) -> String,
    ) -> String {
        let mut parts = self.pick(forms).split('$');
        let mut text = String::from(parts.next().unwrap_or_default());
        for part in parts {
            text += &hole(
                self,
                part.chars().next().expect("a letter follows each `$`"),
            );
            text += &part[1..];
        }
        text
    }
}
