//! Expressions that change no variable. In their forms, `$x` is a number of the wanted type `$T`, `$y` one of any type,
//! `$u` a `u32`, `$i` a `usize`, `$k` a constant, `$n` a small one and `$c` a condition. The item's index is `i`.

use super::code::{Code, Role};
use super::library::BOOL;
use super::types::{Integer, Type};
use super::world::{COLUMN, Capture};
use super::writer::{Holes, Stage, Writer};

const COMMON: &[&str] = &[
    "$x.wrapping_add($x)",
    "$x.wrapping_add($k)",
    "$x.wrapping_sub($x)",
    "$x.wrapping_mul($x)",
    "$x.wrapping_mul($k)",
    "($x ^ $x)",
    "($x & $x | $k)",
    "($x >> $n)",
    "($x / ($n + 3))",
    "($x % ($n + 2))",
    "$x.min($x)",
    "$x.max($k)",
    "($y as $T)",
    "($y as $T)",
    "($c as $T)",
    "(if $c { $x } else { $x })",
];

const RARE: &[&str] = &[
    "(!$x)",
    "$x.wrapping_neg()",
    "$x.wrapping_shl($u)",
    "$x.wrapping_shr($u)",
    "$x.unbounded_shr($u % 140)",
    "$x.rotate_left($u)",
    "$x.rotate_right($n)",
    "$x.swap_bytes()",
    "$x.reverse_bits()",
    "$x.clamp($n, 100)",
    "$x.midpoint($x)",
    "$x.saturating_add($x)",
    "$x.saturating_sub($x)",
    "$x.saturating_mul($x)",
    "$x.checked_add($x).unwrap_or($k)",
    "$x.checked_mul($x).map_or($k, |x| !x)",
    "$x.checked_div($x).unwrap_or($k)",
    "$x.checked_rem($x).unwrap_or($k)",
    "$x.checked_rem_euclid($k).unwrap_or(1)",
    "$x.wrapping_pow($u % 5)",
    "($x.abs_diff($x) as $T)",
    "($x.cmp(&$x) as i8 as $T)",
    "($y.count_ones() as $T)",
    "($y.leading_zeros() as $T)",
    "($y.trailing_zeros() as $T)",
    "$T::try_from($y).unwrap_or($k)",
    "($x.to_le_bytes()[$i % size_of::<$T>()] as $T)",
    "($y as f32 as $T)",
    "(($y as f32 * 0.37 - $y as f32).floor() as $T)",
    "([u32::swap_bytes, u32::isqrt, |x| x / 7][$i % 3]($u) as $T)",
];

/// Each panics for a few items, or for none.
const RISKS: &[&str] = &[
    "($x / $x.wrapping_add(77))",
    "$x.checked_add($n).expect(\"too large\")",
    "[$x, $k][usize::from($u % 97 == 9) + i % 2]",
];

const CONDITIONS: &[&str] = &[
    "($x < $x)",
    "($x >= $x)",
    "($x > $k)",
    "($x & 3 == 0)",
    "($x & 1 != 0)",
    "($x & 1 != $x & 1)",
    "($x.overflowing_add($x).1)",
    "($x.overflowing_sub($x).1)",
    "(i % 9 <= $n)",
    "($c && $c)",
    "($c || !$c)",
];

/// Each is within a column.
const INDICES: &[(usize, &str)] = &[
    (12, "i"),
    (3, "i + $n"),
    (1, "2 * i + $n"),
    (1, "i / 2"),
    (1, "i.saturating_sub($n)"),
    (1, "(i + $n).min(150)"),
    (1, "$i % $p.len()"),
    (1, "$u as u8 as usize"),
];

/// Each panics for a few items.
const RISKY_INDICES: &[&str] = &[
    "i * 6 + $n",
    "$i % ($p.len() + 2)",
    "150usize.wrapping_sub(i)",
];

impl Writer {
    pub fn hole(&mut self, hole: char, holes: Holes) -> Code {
        let ty = match hole {
            'T' => return holes.ty.into(),
            'k' => return self.constant(holes.ty).into(),
            'n' => return self.below(8).to_string().into(),
            'c' => return self.condition(holes.depth),
            'x' => holes.ty,
            'u' => "u32",
            'i' => "usize",
            'y' => self.integer(),
            _ => panic!("no form has the hole `${hole}`"),
        };
        self.number(Holes::new(ty, holes.depth))
    }

    pub fn number(&mut self, holes: Holes) -> Code {
        match self.stage {
            Stage::Compilation => self.constant(holes.ty).into(),
            Stage::Setup => format!("(r.number({0}::BITS) as {0})", holes.ty).into(),
            Stage::Loop => self.node(Role::Number(holes.ty), |this| this.computed(holes)),
        }
    }

    fn computed(&mut self, holes: Holes) -> Code {
        let forms = match self.below(100) {
            _ if holes.depth == 0 => return self.leaf(holes.ty),
            0..32 => return self.input(holes.inner()),
            32..36 => return self.slice_read(holes.inner()),
            36..46 => return self.leaf(holes.ty),
            46..52 => {
                let variable = self.pick(&self.scope.variables.clone());
                return self.read(&variable.place.into(), &variable.ty, holes.inner());
            }
            52 if self.scope.may_panic => RISKS,
            52..68 => RARE,
            _ => COMMON,
        };
        let form = self.pick(forms);
        self.fill(form, holes.inner())
    }

    fn condition(&mut self, depth: usize) -> Code {
        match self.stage {
            Stage::Compilation => return self.one_in(2).to_string().into(),
            Stage::Setup => return "(r.below(3) != 0)".into(),
            Stage::Loop => {}
        }
        self.node(Role::Condition, |this| {
            let flags = this.columns().find(|column| column.1.name() == BOOL.name);
            if let Some(flag) = flags.map(|(name, _)| format!("{name}[i]"))
                && this.one_in(2)
            {
                return flag.into();
            }
            let (form, ty) = (this.pick(CONDITIONS), this.integer());
            this.fill(form, Holes::new(ty, depth.saturating_sub(1)))
        })
    }

    /// An integer variable, by preference a late one, or a constant.
    fn leaf(&mut self, ty: Integer) -> Code {
        let mut choices = vec![(1, self.constant(ty)), (1, format!("(i as {ty})"))];
        for (age, variable) in self.scope.variables.iter().enumerate() {
            match variable.ty {
                Type::Integer(own) if own == ty => choices.push((5 + age, variable.place.clone())),
                Type::Integer(_) => {
                    choices.push((3 + age, format!("({} as {ty})", variable.place)))
                }
                _ => {}
            }
        }
        self.weighted(&choices).into()
    }

    fn constant(&mut self, ty: Integer) -> String {
        match self.below(6) {
            0 => format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            1 => format!("(-{}i8 as {ty})", 1 + self.below(3)),
            2 if ty.ends_with("128") => {
                format!("({:#x}{:016x}u128 as {ty})", self.bits(), self.bits())
            }
            2 => format!("({:#x}u64 as {ty})", self.bits() >> self.below(64)),
            _ => format!("{}{ty}", self.below(100)),
        }
    }

    /// A number from one of the captures.
    pub fn input(&mut self, holes: Holes) -> Code {
        match self.pick(&self.scope.captures.clone()) {
            Capture::Value(place, ty) => self.read(&place.into(), &ty, holes),
            Capture::Functions(forms) => {
                let form = self.pick(&forms);
                self.fill(&form, holes)
            }
            Capture::Column(name, item) if self.one_in(6) => self.taps(&name, &item, holes),
            Capture::Column(name, item) => {
                let index = if self.scope.may_panic && self.one_in(20) {
                    self.pick(RISKY_INDICES)
                } else {
                    self.weighted(INDICES)
                };
                let place = self.fill_at(&format!("$p[{index}]"), &name.into(), holes);
                self.read(&place, &item, holes)
            }
        }
    }

    /// Looks up the neighbours of an index that is narrower than an address, and may wrap.
    fn taps(&mut self, column: &str, item: &Type, holes: Holes) -> Code {
        let (name, middle) = (self.name("v"), COLUMN / 2);
        let ty = self.weighted(&[(5, "i8"), (2, "u8"), (1, "i16"), (1, "i32"), (1, "u32")]);
        let centre = match self.below(3) {
            0 => self.number(Holes::new(ty, holes.depth)),
            _ => self.column_item(ty, "i"),
        };
        let mut parts = vec![
            format!("({{ let {name}: {ty} = ").into(),
            centre,
            "; ".into(),
        ];
        for tap in 0..2 + self.below(2) {
            let index = match tap {
                0 => name.clone(),
                _ => {
                    let step = self.pick(&["add", "sub"]);
                    format!("{name}.wrapping_{step}({})", self.pick(&[1, 1, 2, 3, 16]))
                }
            };
            let place = match ty {
                "i8" => format!("{column}[({middle} + {index} as isize) as usize]"),
                "u8" => format!("{column}[{index} as usize]"),
                _ => format!(
                    "{column}[({index} as i64).rem_euclid({}) as usize]",
                    COLUMN - 3
                ),
            };
            let tapped = self.read(&place.into(), item, holes);
            parts.extend(match tap {
                0 => vec![tapped],
                _ => vec![".wrapping_mul(3).wrapping_add(".into(), tapped, ")".into()],
            });
        }
        parts.push(" })".into());
        Code::join(parts)
    }

    /// An item of a column of integers.
    pub fn column_item(&mut self, ty: Integer, index: &str) -> Code {
        let (name, item) = self.pick(&self.integer_columns());
        let place = format!("{name}[{index}]").into();
        self.read(&place, &Type::Integer(item), Holes::new(ty, 0))
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.scope
            .captures
            .iter()
            .filter_map(|capture| match capture {
                Capture::Column(name, item) => Some((name.as_str(), item)),
                _ => None,
            })
    }
}
