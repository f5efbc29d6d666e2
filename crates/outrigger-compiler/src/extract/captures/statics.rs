//! The shapes of statics. All bytes of a writable one are written back if they change, as those of a `static mut` may.

use outrigger_abi::captures::{Part, PartKind, Shape, ShapeId};

use super::{Planned, Planner};
use crate::extract::Type;
use crate::ir::names;
use crate::report::Refusal;

/// A variable of the program.
pub struct Static<'t> {
    pub symbol: String,
    /// The kernel has its own copy of a constant one, and may need only its address.
    pub is_constant: bool,
    /// That of the static in the source. LLVM may have split that into one variable for each number that is in use, or
    /// shrunk it to a flag, and each such variable keeps the debug info of the whole.
    pub ty: Option<Type<'t>>,
    /// That of the variable itself.
    pub size: u64,
    pub align: u64,
}

impl<'t> Planner<'t> {
    pub(super) fn static_shape(&mut self, global: &Static<'t>) -> Planned<ShapeId> {
        let (size, align) = (global.size, global.align.max(1));
        let parts = match global.is_constant {
            true => Vec::new(),
            false => Self::writable_parts(global)?,
        };
        self.plan.shapes.push(Shape { size, align, parts });
        Ok(ShapeId(self.plan.shapes.len() as u32 - 1))
    }

    fn writable_parts(global: &Static<'t>) -> Planned<Vec<Part>> {
        let name = names::path(&global.symbol);
        let refuse = |what: &str| {
            let help = "a loop may use constant statics, and writable ones of plain data and integer atomics; \
                        read this one before the loop and capture the value";
            Refusal::new(
                format!("uses the writable static `{name}`, which {what}"),
                help,
            )
        };
        let ty = global
            .ty
            .ok_or_else(|| refuse("belongs to the host's runtime"))?;
        let mut own = Planner::default();
        let is_known = ty.find_pointer().or(ty.find_unknown()).is_none();
        let parts = own.parts(ty).ok().filter(|_| is_known);
        let parts = parts.ok_or_else(|| refuse(&format!("is a `{}`", ty.name())))?;
        let (size, align) = (global.size, global.align.max(1));
        let mut parts = match size {
            _ if size == ty.size() => own
                .flatten(&parts, 0)
                .ok_or_else(|| refuse("has atomics inside an enum"))?,
            1 | 2 | 4 | 8 if align >= size => vec![atomics(0, size, size as u8)],
            _ => Vec::new(),
        };
        parts.sort_by_key(|part| part.offset);
        let starts = parts.iter().map(|part| part.offset).chain([size]);
        let ends = parts.iter().map(|part| part.offset + part.size);
        let gaps = [0].into_iter().chain(ends).zip(starts);
        let gaps = Vec::from_iter(gaps.filter(|(end, start)| end < start));
        parts.extend(gaps.iter().map(|&(from, to)| atomics(from, to - from, 1)));
        Ok(parts)
    }

    /// The atomics in parts, with arrays spelled out.
    fn flatten(&self, parts: &[Part], base: u64) -> Option<Vec<Part>> {
        let mut flat = Vec::new();
        for part in parts {
            match part.kind {
                PartKind::Atomics { width } => {
                    flat.push(atomics(base + part.offset, part.size, width))
                }
                PartKind::Array { item } => {
                    for offset in (0..part.size).step_by(self.plan[item].size as usize) {
                        flat.extend(
                            self.flatten(&self.plan[item].parts, base + part.offset + offset)?,
                        );
                    }
                }
                _ => return None,
            }
        }
        Some(flat)
    }
}

fn atomics(offset: u64, size: u64, width: u8) -> Part {
    let kind = PartKind::Atomics { width };
    Part { offset, size, kind }
}
