//! Trait objects, whose values have the shapes of whichever types the program makes them of.

use outrigger_abi::captures::{Extent, Hold, Part, PartKind, ShapeId, Vtable, VtableId};

use super::{Access, Planner, word};
use crate::extract::{Field, Type};

/// One of the program's vtables.
pub struct Implementor<'t> {
    pub symbol: String,
    /// The names of the trait objects that it may belong to.
    pub objects: Vec<String>,
    /// That of its values, unless they are plain data.
    pub ty: Option<Type<'t>>,
    pub size: u64,
    pub align: u64,
    /// Of the vtable itself.
    pub bytes: u64,
    /// Where it points at the vtables of supertraits.
    pub supertraits: Vec<u64>,
}

impl<'t> Planner<'t> {
    pub(super) fn add_vtables(&mut self) {
        for one in self.implementors {
            let parts = one.supertraits.iter();
            let parts = Vec::from_iter(parts.flat_map(|&offset| self.vtable(offset)));
            let vtable = Vtable {
                symbol: one.symbol.clone(),
                shape: self.add_bytes(one.bytes, 8, parts),
            };
            self.plan.vtables.push(vtable);
        }
    }

    pub(super) fn object(
        &mut self,
        pointer: Type<'t>,
        header: Option<(ShapeId, Type<'t>)>,
        hold: Hold,
    ) -> Vec<Part> {
        let fields = Field::find(pointer, "pointer").zip(Field::find(pointer, "vtable"));
        let Some((data, vtable)) = fields else {
            return self.unsized_struct(pointer);
        };
        let target = header.map(|header| header.1).or(data.ty.base());
        let name = target.map_or("", Type::name);
        if !name.trim_start_matches('(').starts_with("dyn ") {
            return self.unsized_struct(pointer);
        }
        self.open.objects.insert(name.into());
        if self.access == Access::Own {
            self.open.written_objects.insert(name.into());
        }
        let mut types = Vec::new();
        for (one, index) in self.implementors.iter().zip(0..) {
            if one.objects.iter().any(|object| object == name) {
                let shape = match one.ty {
                    Some(ty) => self.target(ty, hold),
                    None => self.add_bytes(one.size, one.align, Vec::new()),
                };
                types.push((VtableId(index), shape));
            }
        }
        let extent = Extent::Object {
            vtable: vtable.relative_to(&data),
            header: header.map(|header| header.0),
            types,
        };
        let item = self.add_bytes(0, 1, Vec::new());
        let data = word(data.offset, PartKind::Pointer { item, extent, hold });
        [data, self.vtable(vtable.offset)].concat()
    }

    fn vtable(&mut self, offset: u64) -> Vec<Part> {
        let kind = PartKind::Pointer {
            item: self.add_bytes(8, 8, Vec::new()),
            extent: Extent::Vtable,
            hold: Hold::Shared,
        };
        word(offset, kind)
    }
}
