//! The generator's state: its random numbers, and the names that are in scope.

use super::code::{Code, Role};
use super::types::{Integer, Type};
use super::world::Capture;

/// Those of 128 bits are rare, since their code is long.
const INTEGERS: &[(usize, Integer)] = &[
    (10, "u8"),
    (8, "i8"),
    (4, "u16"),
    (6, "i16"),
    (18, "u32"),
    (18, "i32"),
    (8, "u64"),
    (6, "i64"),
    (5, "usize"),
    (1, "u128"),
    (1, "i128"),
];

/// A variable, or an item of an output.
#[derive(Clone)]
pub struct Variable {
    /// The expression that is its place.
    pub place: String,
    pub ty: Type,
    pub is_mutable: bool,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub captures: Vec<Capture>,
    pub variables: Vec<Variable>,
    /// Those of the loops around.
    pub labels: Vec<String>,
    /// The statement that leaves the closure early, if it may.
    pub exit: Option<&'static str>,
    pub may_panic: bool,
}

/// Where the code will run, which decides where its numbers come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// In a constant.
    Compilation,
    /// On the host, with a `Source` named `r`.
    Setup,
    Loop,
}

pub struct Writer {
    state: u64,
    counter: usize,
    pub stage: Stage,
    pub scope: Scope,
    /// The integers that this program is fond of.
    pub integers: Vec<Integer>,
    /// Whether it nests branches and loops more than most code does.
    pub is_tangled: bool,
    /// The places of the variables that a statement has written to.
    pub written: Vec<String>,
}

/// What the common holes of a form are filled with. See [`Writer::hole`].
#[derive(Clone, Copy)]
pub struct Holes {
    pub ty: Integer,
    /// How deeply expressions may nest.
    pub depth: usize,
}

impl Writer {
    /// Writers of different streams are unrelated.
    pub fn new(stream: u64, seed: u64, stage: Stage) -> Self {
        Writer {
            state: (seed ^ stream << 60).wrapping_mul(0xd134_2543_de82_ef95),
            counter: 0,
            stage,
            scope: Scope::default(),
            integers: Vec::new(),
            is_tangled: false,
            written: Vec::new(),
        }
    }

    /// SplitMix64. A library's numbers may change with its version, and a seed's program with them.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn weighted<T: Clone>(&mut self, choices: &[(usize, T)]) -> T {
        let mut rest = self.below(choices.iter().map(|choice| choice.0).sum());
        for (weight, choice) in choices {
            if rest < *weight {
                return choice.clone();
            }
            rest -= weight;
        }
        unreachable!("the number is below the sum of the weights")
    }

    pub fn integer(&mut self) -> Integer {
        if self.integers.is_empty() || self.one_in(5) {
            return self.weighted(INTEGERS);
        }
        self.pick(&self.integers.clone())
    }

    pub fn name(&mut self, stem: &str) -> String {
        format!("{stem}{}", self.count())
    }

    fn count(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    pub fn declare(&mut self, place: &str, ty: Type, is_mutable: bool) {
        self.scope.variables.push(Variable {
            place: place.into(),
            ty,
            is_mutable,
        });
    }

    /// Forgets afterwards what `write` brings into scope.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let written = write(self);
        self.scope = outer;
        written
    }

    pub fn node(&mut self, role: Role, write: impl FnOnce(&mut Self) -> Code) -> Code {
        let number = self.count();
        Code::Node {
            number,
            role,
            parts: vec![write(self)],
        }
    }

    /// A form, with each `$` and the letter after it replaced by a [common hole](Self::hole).
    pub fn fill(&mut self, form: &str, holes: Holes) -> Code {
        self.fill_with(form, holes, |_, _| None)
    }

    /// The same for a form that is about a place, which is `$p`.
    pub fn fill_at(&mut self, form: &str, place: &Code, holes: Holes) -> Code {
        self.fill_with(form, holes, |_, hole| (hole == 'p').then(|| place.clone()))
    }

    /// The same for a form with holes of its own.
    pub fn fill_with(
        &mut self,
        form: &str,
        holes: Holes,
        mut own: impl FnMut(&mut Self, char) -> Option<Code>,
    ) -> Code {
        let mut pieces = form.split('$');
        let mut parts = Vec::from_iter(pieces.next().map(Code::from));
        for piece in pieces {
            let hole = piece.chars().next().expect("a letter follows each `$`");
            parts.push(own(self, hole).unwrap_or_else(|| self.hole(hole, holes)));
            parts.push(piece[1..].into());
        }
        Code::join(parts)
    }
}

impl Holes {
    /// For forms that have no wanted type.
    pub const SHALLOW: Holes = Holes::new("u32", 0);

    pub const fn new(ty: Integer, depth: usize) -> Self {
        Holes { ty, depth }
    }

    pub fn inner(self) -> Self {
        Holes::new(self.ty, self.depth.saturating_sub(1))
    }
}
