//! The shapes of statics. All bytes of a writable one of plain data are written back if they change, as those of a
//! `static mut` may.

use outrigger_abi::captures::{Part, PartKind, ShapeId};

use super::{Planner, Trail};
use crate::extract::Type;
use crate::ir::names;
use crate::report::Refusal;

/// A variable of the program.
pub struct Static<'t> {
    pub symbol: String,
    pub role: Role,
    /// That of the static in the source. LLVM may have split that into one variable for each number that is in use, or
    /// shrunk it to a flag, and each such variable keeps the debug info of the whole.
    pub ty: Option<Type<'t>>,
    /// That of the variable itself.
    pub size: u64,
    pub align: u64,
}

/// How a kernel has a [`Static`].
#[derive(Clone, Copy)]
pub enum Role {
    /// It has its own copy of a constant one, and may need only its address.
    Copied,
    /// It is given a constant one like a capture, since an output may come to point at it.
    Borrowed,
    Writable,
}

impl<'t> Planner<'t> {
    pub(super) fn static_shape(&mut self, global: &Static<'t>) -> Result<ShapeId, Refusal> {
        let (size, align) = (global.size, global.align.max(1));
        self.trail = Trail::of(&names::path(&global.symbol));
        let parts = match global.role {
            Role::Copied => Vec::new(),
            Role::Borrowed => global.ty.map(|ty| self.parts(ty)).unwrap_or_default(),
            Role::Writable => self.writable_parts(global)?,
        };
        Ok(self.add_bytes(size, align, parts))
    }

    fn writable_parts(&mut self, global: &Static<'t>) -> Result<Vec<Part>, Refusal> {
        let name = names::path(&global.symbol);
        let refuse = |what: &str| {
            Refusal::new(
                format!("uses the writable static `{name}`, which {what}"),
                "read it before the loop, and capture the value",
            )
        };
        let ty = global.ty;
        let ty = ty.ok_or_else(|| refuse("belongs to the host's runtime"))?;
        let (size, align) = (global.size, global.align.max(1));
        let known = self.open.clone();
        let parts = self.parts(ty);
        let flat = self.flatten(&parts, 0);
        // Without a cell it is a `static mut`, and a loop could write to all that its pointers reach.
        if flat.is_none() && (ty.find(&Type::is_cell).is_none() || size != ty.size()) {
            self.open = known;
            return Err(refuse(&format!("is a `{}`", ty.name())));
        }
        let is_plain = flat.is_some();
        let mut parts = match size {
            _ if size == ty.size() => flat.unwrap_or(parts),
            1 | 2 | 4 | 8 if align >= size => vec![atomics(0, size, size as u8)],
            _ => Vec::new(),
        };
        parts.sort_by_key(|part| part.offset);
        let starts = parts.iter().map(|part| part.offset).chain([size]);
        let ends = parts.iter().map(|part| part.offset + part.size);
        let gaps = [0].into_iter().chain(ends).zip(starts);
        for (from, to) in Vec::from_iter(gaps.filter(|(end, start)| end < start)) {
            parts.extend(match is_plain {
                true => vec![atomics(from, to - from, 1)],
                false => self.frozen(ty, from, to - from),
            });
        }
        Ok(parts)
    }

    /// The parts, with arrays spelled out, if they are all atomics.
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
