//! The body of a loop over blocks: thread loops, and the arrays between them.

use super::code::{Code, Role};
use super::types::Type;
use super::writer::{Holes, Variable, Writer};

/// The tiles of an output.
pub struct Tiling {
    /// One or two sides.
    pub size: Vec<usize>,
    /// That of the output, if it has two axes.
    pub width: usize,
    pub item: Type,
}

impl Writer {
    /// The closure's parameters are `block` and `tile`.
    pub fn block_body(&mut self, tiling: &Tiling) -> Code {
        let mut parts = vec![Code::from(match tiling.size[..] {
            [_] => "let [i] = block.origin();\n".into(),
            _ => format!(
                "let [left, top] = block.origin();\nlet i = top * {} + left;\n",
                tiling.width
            ),
        })];
        self.declare("i", Type::Integer("usize"), false);
        for _ in 0..1 + self.below(2) {
            parts.extend(self.phase(tiling));
        }
        parts.push(self.over_tile(tiling, None));
        Code::join(parts)
    }

    fn phase(&mut self, tiling: &Tiling) -> Vec<Code> {
        let (name, integer) = (self.name("v"), self.integer());
        let (ty, holes) = (Type::Integer(integer), Holes::new(integer, 1));
        let count: usize = tiling.size.iter().product();
        let declare = |this: &mut Self, value: &str| {
            let form = format!("let mut {name} = {value};\n");
            this.node(Role::Declaration(name.clone()), |this| {
                this.fill(&form, holes)
            })
        };
        let shared = |this: &mut Self, ty: Type| {
            this.declare(&format!("{name}[..]"), Type::Slice(ty.into()), false);
        };
        match self.below(10) {
            0..3 => {
                let length = count + self.below(3);
                let value =
                    format!("block.shared_from([{length}], |[at]| {{ let i = i + at; $x }})");
                let mut parts = vec![declare(self, &value)];
                if self.one_in(3) {
                    let scan = format!("block.scan(&mut {name}, {integer}::wrapping_add);");
                    parts.push(self.line(|_| scan.into()));
                }
                shared(self, ty);
                parts
            }
            3 => {
                let declaration = declare(self, "block.shared([8], 0u32)");
                let form = format!(
                    "{{ let bins = {name}.as_atomic(); block.for_range(0..{count}, |at| {{ let i = i + at; bins[$i % 8].fetch_add($u, Relaxed); }}); }}"
                );
                let counting = self.line(|this| this.fill(&form, holes));
                shared(self, Type::Integer("u32"));
                vec![declaration, counting]
            }
            4 => {
                let (identity, combine) = self.pick(&[("0", "wrapping_add"), ("$T::MIN", "max")]);
                let value = format!(
                    "block.reduce(0..{count}, {identity}, |at| {{ let i = i + at; $x }}, $T::{combine})"
                );
                let declaration = declare(self, &value);
                self.declare(&name, ty, false);
                vec![declaration]
            }
            5..8 => {
                let value = format!("block.per_thread({:?}, $k)", tiling.size);
                let mut parts = vec![declare(self, &value)];
                for _ in 0..2 {
                    parts.push(self.over_tile(tiling, Some((&name, &ty))));
                }
                parts
            }
            8 => vec![self.over_parts(tiling)],
            _ => vec![self.over_tile(tiling, None)],
        }
    }

    /// A thread loop over the tile and perhaps an array, which the block may repeat or skip.
    fn over_tile(&mut self, tiling: &Tiling, array: Option<(&str, &Type)>) -> Code {
        let item = |place: &str, ty: &Type| Variable {
            place: place.into(),
            ty: ty.clone(),
            is_mutable: true,
        };
        let mut outputs = vec![item("(*cell)", &tiling.item)];
        let (lent, names) = match array {
            Some((name, ty)) => {
                let at = self.below(2);
                outputs.insert(at, item("(*kept)", ty));
                (format!("(&mut tile, &mut {name})"), "(cell, kept)")
            }
            None => ("&mut tile".into(), "cell"),
        };
        let start = match tiling.size[..] {
            [_] => format!("block.for_each({lent}, |x, {names}| {{\nlet i = i + x;\n"),
            _ => format!(
                "block.for_each_2d({lent}, |x, y, {names}| {{\nlet i = i + y * {} + x;\n",
                tiling.width
            ),
        };
        let around = self.weighted(&[
            (6, "$B"),
            (1, "for _ in 0..1 + $u % 3 { $B }"),
            (1, "if $c { $B }"),
        ]);
        self.line(|this| {
            this.fill_with(around, Holes::new("u32", 1), |this, hole| {
                (hole == 'B').then(|| {
                    this.line(|this| {
                        let body = this.scoped(|this| this.body(&outputs, 2));
                        Code::join(vec![Code::from(&start), body, "});".into()])
                    })
                })
            })
        })
    }

    /// A thread loop in which each thread has several items.
    fn over_parts(&mut self, tiling: &Tiling) -> Code {
        let form = match tiling.size[..] {
            [_] => {
                "block.for_each(tile.parts([3]), |x, mut part| { let (i, [width]) = (i + x, part.size()); part[[width - 1]] = if $c { part[[0]] } else { $m }; });"
            }
            _ => {
                "block.for_each_2d(tile.parts([3, 2]), |x, y, mut part| { let (i, [width, height]) = (i + x + y, part.size()); part[[width - 1, height - 1]] = if $c { part[[0, 0]] } else { $m }; });"
            }
        };
        self.line(|this| {
            this.fill_with(form, Holes::new("u32", 1), |this, hole| {
                (hole == 'm').then(|| this.make(&tiling.item))
            })
        })
    }
}
