//! Code that makes, reads and checks a value of any type.

use super::code::{Code, Edits};
use super::types::Type;
use super::writer::{Holes, Stage, Writer};

/// Each gives a `$T` from an array or a slice of integers.
const SUMMARIES: &[&str] = &[
    "$p.iter().fold($x, |sum, &x| sum.wrapping_mul(3) ^ x as $T)",
    "$p.iter().max().map_or($k, |&x| x as $T)",
    "($p.iter().position(|&x| x & 3 == 1).unwrap_or(99) as $T)",
    "($p.iter().filter(|&&x| x > 9).count() as $T)",
    "($p[$p.len() / 2] as $T)",
];

impl Writer {
    pub fn make(&mut self, ty: &Type) -> Code {
        let (form, parts) = match ty {
            Type::Integer(integer) => return self.number(Holes::new(integer, 0)),
            Type::Leaf(leaf) => (leaf.make.into(), Vec::new()),
            Type::Holder(holder, item) => (holder.make.into(), vec![Type::clone(item)]),
            Type::Array(item, length) if self.stage == Stage::Compilation => (
                format!("[{}]", "$m, ".repeat(*length)),
                vec![Type::clone(item); *length],
            ),
            Type::Array(item, length) => return self.make_array(item, *length),
            Type::Tuple(fields) => (format!("({})", "$m, ".repeat(fields.len())), fields.clone()),
            Type::Declared(declaration, _) => {
                let variants = ty.variants();
                (constructor(&declaration.name, &variants), variants.concat())
            }
            Type::Slice(_) | Type::Parameter(_) => unreachable!("it has no values"),
        };
        let mut parts = parts.iter();
        self.fill_with(&form, Holes::SHALLOW, |this, hole| {
            (hole == 'm').then(|| this.make(parts.next().expect("each `$m` has its type")))
        })
    }

    fn make_array(&mut self, item: &Type, length: usize) -> Code {
        let index = self.name("v");
        let item = match item {
            Type::Integer(ty) if self.stage == Stage::Loop && self.one_in(4) => {
                let computed = format!("$x.rotate_left(3 * {index} as u32) ^ {index} as $T");
                self.fill(&computed, Holes::new(ty, 0))
            }
            Type::Integer(ty) if self.stage == Stage::Loop => {
                self.column_item(ty, &format!("i + {index}"))
            }
            _ => self.make(item),
        };
        let start = format!("std::array::from_fn::<_, {length}, _>(|{index}| ");
        Code::join(vec![start.into(), item, ")".into()])
    }

    /// A number that depends on some part of the value at a place.
    pub fn read(&mut self, place: &Code, ty: &Type, holes: Holes) -> Code {
        if let Type::Array(item, _) | Type::Slice(item) = ty
            && matches!(**item, Type::Integer(_))
            && self.one_in(4)
        {
            let form = self.pick(SUMMARIES);
            return self.fill_at(form, place, holes);
        }
        if let Some((place, ty)) = self.part(place, ty, holes) {
            return self.read(&place, &ty, holes);
        }
        let name = self.name("v");
        let (form, parts): (String, _) = match ty {
            Type::Integer(own) if *own == holes.ty => return place.clone(),
            Type::Integer(_) => ("($p as $T)".into(), Vec::new()),
            Type::Leaf(leaf) => (self.pick(leaf.reads).into(), Vec::new()),
            Type::Holder(holder, item) => {
                let form = if holder.items.starts_with("$p") && self.one_in(5) {
                    let items = holder.items;
                    format!("{items}.fold($k, |total, {name}| total.wrapping_add($r))")
                } else {
                    format!("{}.map_or($k, |{name}| $r)", self.pick(holder.lookups))
                };
                (form, vec![Type::clone(item)])
            }
            _ => {
                let (mut arms, mut parts, mut payloads) =
                    (String::new(), Vec::new(), ty.payloads());
                while !payloads.is_empty() {
                    let (variant, field, part) = self.pick(&payloads);
                    payloads.retain(|payload| payload.0 != variant);
                    arms += &format!("{} => $r, ", ty.pattern(variant, field, &name));
                    parts.push(part);
                }
                (format!("(match &$p {{ {arms}_ => $k }})"), parts)
            }
        };
        let (bound, mut parts) = (format!("(*{name})").into(), parts.iter());
        self.fill_with(&form, holes, |this, hole| match hole {
            'p' => Some(place.clone()),
            'r' => parts.next().map(|part| this.read(&bound, part, holes)),
            _ => None,
        })
    }

    /// A field or an element, if the type always has some.
    pub fn part(&mut self, place: &Code, ty: &Type, holes: Holes) -> Option<(Code, Type)> {
        let (form, part) = match ty {
            Type::Array(item, length) if self.one_in(3) => {
                (format!("$p[{}]", self.below(*length)), Type::clone(item))
            }
            Type::Array(item, length) => (format!("$p[$i % {length}]"), Type::clone(item)),
            Type::Slice(item) => ("$p[$i % $p.len()]".into(), Type::clone(item)),
            _ if ty.fields().is_empty() => return None,
            _ => {
                let (name, field) = self.pick(&ty.fields());
                (format!("$p.{name}"), field)
            }
        };
        Some((self.fill_at(&form, place, holes), part))
    }

    /// Statements that show a `Report` each part of a value that has a check. There may be none.
    pub fn checks(&mut self, place: &str, ty: &Type) -> String {
        let mut each = |header: String, ty: &Type| match self.checks("(*part)", ty) {
            checks if checks.is_empty() => checks,
            checks => format!("{header} {{ {checks} }}"),
        };
        let checks = match ty {
            Type::Leaf(leaf) => leaf.check.unwrap_or_default().into(),
            Type::Array(item, _) | Type::Slice(item) => each("for part in &$p".into(), item),
            Type::Holder(holder, item) => {
                each(format!("for part in {}", holder.items), item)
                    + holder.check.unwrap_or_default()
            }
            _ if ty.fields().is_empty() => {
                String::from_iter(ty.payloads().iter().map(|(variant, field, part)| {
                    let pattern = ty.pattern(*variant, *field, "part");
                    each(format!("if let {pattern} = &$p"), part)
                }))
            }
            _ => (ty.fields().iter())
                .map(|(name, field)| self.checks(&format!("$p.{name}"), field))
                .collect(),
        };
        checks.replace("$p", place)
    }

    pub fn make_text(&mut self, ty: &Type) -> String {
        self.make(ty).text(&Edits::new())
    }
}

/// The form that makes a struct, or any variant of an enum.
fn constructor(name: &str, variants: &[Vec<Type>]) -> String {
    if let [fields] = variants {
        let fields = (0..fields.len()).map(|index| format!("f{index}: $m, "));
        return format!("({name} {{ {}}})", String::from_iter(fields));
    }
    let arms = variants.iter().enumerate().map(|(index, fields)| {
        let start = if index + 1 == variants.len() {
            ".."
        } else {
            ""
        };
        format!(
            "{index}{start} => {name}::V{index}({}), ",
            "$m, ".repeat(fields.len())
        )
    });
    format!(
        "(match $u % {} {{ {}}})",
        variants.len(),
        String::from_iter(arms)
    )
}
