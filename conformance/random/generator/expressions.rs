//! Expressions. In their forms, `$x` is a number of the wanted type `$T`, `$y` one of any type, `$u` a `u32`, `$i` a
//! `usize`, `$k` a constant, `$n` a small one, `$c` a condition and `$s` a slice that is not empty.

use crate::writer::{Integer, Writer};

const ARITHMETIC: &[&str] = &[
    "$x.wrapping_add($x)",
    "$x.wrapping_sub($x)",
    "$x.wrapping_mul($x)",
    "$x.wrapping_mul($k)",
    "($x ^ $x)",
    "($x & $x | $k)",
    "(!$x)",
    "$x.wrapping_neg()",
    "$x.wrapping_shl($u)",
    "$x.wrapping_shr($u)",
    "($x >> $n)",
    "$x.unbounded_shr($u % 140)",
    "$x.rotate_left($u)",
    "$x.rotate_right($n)",
    "$x.swap_bytes()",
    "$x.reverse_bits()",
    "$x.min($x)",
    "$x.max($k)",
    "$x.midpoint($x)",
    "$x.saturating_add($x)",
    "$x.saturating_sub($x)",
    "$x.saturating_mul($x)",
    "$x.checked_add($x).unwrap_or($k)",
    "$x.checked_mul($x).map_or($k, |x| !x)",
    "$x.checked_div($x).unwrap_or($k)",
    "$x.checked_rem($x).unwrap_or($k)",
    "$x.checked_rem_euclid($k).unwrap_or(1)",
    "($x / ($n + 3))",
    "$x.wrapping_pow($u % 5)",
    "($x.abs_diff($x) as $T)",
    "($x.cmp(&$x) as i8 as $T)",
    "($y.count_ones() as $T)",
    "($y.leading_zeros() as $T)",
    "($y.trailing_zeros() as $T)",
    "($y as $T)",
    "($y as $T)",
    "($y as $T)",
    "$T::try_from($y).unwrap_or($k)",
    "$T::from($c)",
    "(if $c { $x } else { $x })",
    "($y as f32 as $T)",
    "(($y as f32 * 0.37 - $y as f32).floor() as $T)",
];

const READS: &[&str] = &[
    "(pick($s, $i) as $T)",
    "(pick($s, $i) as $T)",
    "$s.get($i % 16).map_or($k, |&x| x as $T)",
    "$s.iter().skip($i % 4).take(5).fold($x, |sum, &x| sum.wrapping_mul(3) ^ x as $T)",
    "($s.iter().take(9).position(|&x| x & 3 == 1).unwrap_or(11) as $T)",
    "(u32::from_le_bytes(bytes[$i % 200..][..4].try_into().unwrap()) as $T)",
    "(u64::from_be_bytes(bytes[$i % 200..][..8].try_into().unwrap()) as $T)",
    "(pick(shapes, $i).measure() as $T)",
    "(Shape::new($u, $x as u64).measure() as $T)",
    "(pick(records, $i).flags[$i % 3] as $T)",
    "records[$i % records.len()].next.map_or($k, |next| next as $T)",
    "(pick(&STEPS, $i)($u) as $T)",
];

/// Each panics for a few items, or for none.
const RISKS: &[&str] = &[
    "(words[$i % (words.len() + 2)] as $T)",
    "(halves[i + $n] as $T)",
    "(rows[$i % rows.len()][$i % 3] as $T)",
    "(bytes[$i % 9..$i % 64 + 7].len() as $T)",
    "($x / $x.wrapping_add(77))",
    "$x.checked_add($n).expect(\"too large\")",
];

const CONDITIONS: &[&str] = &[
    "($x < $x)",
    "($x >= $x)",
    "($x > $k)",
    "($x & 3 == 0)",
    "($x & 1 != $x & 1)",
    "($x.overflowing_add($x).1)",
    "($x.overflowing_sub($x).1)",
    "(i % 5 < $n)",
    "($c && $c)",
    "($c || !$c)",
    "matches!(pick(shapes, $i), Shape::Empty | Shape::Pair(_, 0..))",
];

impl Writer {
    pub fn number(&mut self, ty: Integer, depth: usize) -> String {
        let forms = match self.below(40) {
            _ if depth == 0 => return self.leaf(ty),
            0 => RISKS,
            1..=8 => READS,
            9..=14 => return self.leaf(ty),
            _ => ARITHMETIC,
        };
        self.fill(forms, |this, hole| this.hole(hole, ty, depth - 1))
    }

    pub fn hole(&mut self, hole: char, ty: Integer, depth: usize) -> String {
        match hole {
            'T' => ty.into(),
            'x' => self.number(ty, depth),
            'u' => self.number("u32", depth),
            'i' => self.number("usize", depth),
            'k' => self.constant(ty),
            'n' => self.below(8).to_string(),
            's' => self.slice(depth),
            'y' => {
                let ty = self.integer();
                self.number(ty, depth)
            }
            'c' => {
                let ty = self.integer();
                self.fill(CONDITIONS, |this, hole| {
                    this.hole(hole, ty, depth.saturating_sub(1))
                })
            }
            _ => panic!("no form has the hole `${hole}`"),
        }
    }

    fn leaf(&mut self, ty: Integer) -> String {
        let (name, own) = self.pick(&self.scope.numbers.clone());
        match self.below(12) {
            0 => self.constant(ty),
            1 => format!("(*{} as {ty})", self.pick(&["small", "large"])),
            _ if own == ty => name,
            _ => format!("({name} as {ty})"),
        }
    }

    fn constant(&mut self, ty: Integer) -> String {
        let bits = u128::from(self.bits()) << 64 | u128::from(self.bits());
        match self.below(6) {
            0 => format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            1 => format!("(-{}i8 as {ty})", self.below(4)),
            2 => format!("{}{ty}", self.below(100)),
            _ => format!("({:#x}u128 as {ty})", bits >> self.below(128)),
        }
    }

    /// Some lie in memory that is chosen at run time.
    pub fn slice(&mut self, depth: usize) -> String {
        if self.scope.arrays.is_empty() || self.below(2) == 0 {
            let forms = [
                "bytes",
                "halves",
                "words",
                "longs",
                "(&rows[$i % rows.len()])",
                "(if $c { &words[3..] } else { &TABLE[..] })",
            ];
            return self.fill(&forms, |this, hole| this.hole(hole, "u32", depth));
        }
        let (name, ty) = self.pick(&self.scope.arrays.clone());
        let mut others: Vec<_> = self
            .scope
            .arrays
            .iter()
            .filter(|other| other.1 == ty)
            .map(|other| other.0.clone())
            .collect();
        others.extend(
            [
                ("u8", "bytes"),
                ("i16", "halves"),
                ("u32", "words"),
                ("u64", "longs"),
            ]
            .iter()
            .filter(|input| input.0 == ty)
            .map(|input| input.1.into()),
        );
        match self.below(2) {
            0 => format!("(&{name})"),
            _ => format!(
                "(if {} {{ &{name}[..] }} else {{ &{}[1..] }})",
                self.hole('c', ty, depth),
                self.pick(&others)
            ),
        }
    }
}
