//! Slices of integers, some of which lie in memory that is chosen at run time. Their forms have the holes of
//! [expressions](super::expressions), and `$p` is the slice.

use super::code::Code;
use super::types::{Integer, Type};
use super::writer::{Holes, Writer};

/// Each gives a `$T`.
const READS: &[&str] = &[
    "($p[$i % $p.len()] as $T)",
    "($p[$i % $p.len()] as $T)",
    "$p.get($i % 16).map_or($k, |&x| x as $T)",
    "$p.iter().skip($i % 4).take(5).fold($x, |sum, &x| sum.wrapping_mul(3) ^ x as $T)",
    "($p.iter().take(9).position(|&x| x & 3 == 1).unwrap_or(11) as $T)",
];

/// It panics for a few items.
const RISKY_READ: &str = "($p[$i % 9..$i % 64 + 7].len() as $T)";

/// Each gives a `$T` from a column of bytes.
const DECODINGS: &[&str] = &[
    "(u32::from_le_bytes($p[$i % 200..][..4].try_into().unwrap()) as $T)",
    "(u64::from_be_bytes($p[$i % 200..][..8].try_into().unwrap()) as $T)",
    "(i16::from_le_bytes([$p[2 * i], $p[2 * i + 1]]) as $T)",
];

impl Writer {
    /// A number from a slice. The loop must have a column of integers.
    pub fn slice_read(&mut self, holes: Holes) -> Code {
        let (name, mut sources) = (self.name("v"), self.integer_columns());
        if let Some((bytes, _)) = sources.iter().find(|source| source.1 == "u8")
            && self.one_in(2)
        {
            let form = self.pick(DECODINGS);
            return self.fill_at(form, &bytes.into(), holes);
        }
        for variable in &self.scope.variables {
            if let Type::Array(item, _) = &variable.ty
                && let Type::Integer(integer) = **item
            {
                sources.push((variable.place.clone(), integer));
            }
        }
        let (first, integer) = self.pick(&sources);
        sources.retain(|source| source.1 == integer);
        let slice = match sources.iter().find(|source| source.0 != first) {
            Some((second, _)) => format!("if $c {{ &{first}[..] }} else {{ &{second}[1..] }}"),
            None => format!("&{first}[$i % 2..]"),
        };
        let read = match self.scope.may_panic && self.one_in(8) {
            true => RISKY_READ,
            false => self.pick(READS),
        };
        let form = format!("({{ let {name} = {slice}; {read} }})");
        self.fill_at(&form, &name.into(), holes)
    }

    /// The name of each that the loop has, and the type of its items.
    pub fn integer_columns(&self) -> Vec<(String, Integer)> {
        let columns = self.columns().filter_map(|(name, item)| match item {
            Type::Integer(integer) => Some((name.into(), *integer)),
            _ => None,
        });
        columns.collect()
    }
}
