//! Loads, stores and locals. An idle lane's address is never touched.

use outrigger_llvm::{Builder, On, Opcode, Type, TypeKind, Value};

use super::super::access::{Access, Run};
use super::super::private::{accessed_type, padded_size};
use super::Emitter;
use super::lanes::Part;
use crate::analysis::address;
use crate::backend::cpu::stream;

impl<'c> Emitter<'_, 'c> {
    /// Makes room for every item's copy of a local.
    pub(super) fn allocate(&self, local: Value<'c>) -> Vec<Value<'c>> {
        let (layout, size) = (self.plan.layout, padded_size(self.plan.module, local));
        let row = size * u64::from(layout.width());
        let all = Builder::before(self.entry.terminator())
            .alloca(self.integer(8).array(row * u64::from(layout.rows)));
        all.with_alignment(local.alignment().max(64));
        self.parts_of(self.plan.shape(local))
            .into_iter()
            .map(|part| self.builder.offset(all, row * u64::from(part.row)))
            .collect()
    }

    pub(super) fn access(&mut self, access: Value<'c>) {
        let (plan, mut pieces) = (self.plan, Vec::new());
        let way = match &plan.accesses[&access] {
            Access::Member => return,
            Access::Run(run) if access.is(Opcode::Store) => return self.store_run(access, run),
            Access::Run(run) => return self.load_run(access, run),
            Access::Piece(piece) if access.is(Opcode::Store) => return self.store_piece(piece),
            Access::Piece(piece) => return self.load_piece(access, piece),
            way => way,
        };
        let pointer = access.accessed_address().expect("an access");
        for part in self.parts_of(plan.shape(access)) {
            let stored = access
                .is(Opcode::Store)
                .then(|| self.vector(access.operand(0), part));
            let is_uniform = matches!(way, Access::Interleaved);
            let mut place = if is_uniform {
                self.scalar(pointer, 0)
            } else {
                self.vector(pointer, part)
            };
            if let Some(array) = plan.private.array_of(pointer) {
                place = self.interleave(access, array, place, part);
            }
            pieces.push(match is_uniform {
                true => self.access_local(access, place, stored, part),
                false => self.scatter(access, place, stored, part),
            });
        }
        self.define(access, pieces);
    }

    /// Where a part's copies of an element lie, given one pointer or one for each lane into a single copy.
    fn interleave(
        &mut self,
        access: Value<'c>,
        array: Value<'c>,
        pointer: Value<'c>,
        part: Part,
    ) -> Value<'c> {
        let (start, layout, word) = (self.scalar(array, 0), self.plan.layout, self.integer(64));
        let size = self.plan.module.access_size_of(accessed_type(access)) as i64;
        let first = size * i64::from(part.row * layout.width() + part.column * layout.lanes);
        let items = word.constant((layout.width() * layout.rows).into());
        let builder = &self.builder;
        let base = builder.cast(Opcode::PtrToInt, start, word);
        let (base, items, first) = match pointer.ty().is_pointer() {
            true => (base, items, word.constant(first as u64)),
            false => (
                self.splat(base),
                self.splat(items),
                self.steps(word, first, size),
            ),
        };
        let offset = builder.binary(
            Opcode::Sub,
            builder.cast(Opcode::PtrToInt, pointer, base.ty()),
            base,
        );
        builder.index(
            self.integer(8),
            start,
            builder.binary(
                Opcode::Add,
                builder.binary(Opcode::Mul, offset, items),
                first,
            ),
        )
    }

    /// The gang owns all lanes of a local, so it may read them and write them back.
    fn access_local(
        &self,
        access: Value<'c>,
        place: Value<'c>,
        stored: Option<Value<'c>>,
        part: Part,
    ) -> Value<'c> {
        let load = || {
            self.builder
                .load(self.widen(accessed_type(access)), place)
                .with_alignment(1)
        };
        let Some(stored) = stored else { return load() };
        let merged = self
            .mask_of(part)
            .map_or(stored, |mask| self.builder.select(mask, stored, load()));
        self.builder.store(merged, place).with_alignment(1)
    }

    /// A gather or a scatter.
    fn scatter(
        &self,
        access: Value<'c>,
        places: Value<'c>,
        stored: Option<Value<'c>>,
        part: Part,
    ) -> Value<'c> {
        let (isa, builder, ty) = (self.plan.request.isa, &self.builder, accessed_type(access));
        let is_word = [4, 8].contains(&self.plan.module.access_size_of(ty));
        if is_word
            && if stored.is_some() {
                isa.has_scatter
            } else {
                isa.has_gather
            }
        {
            let mask = self.mask_of(part).unwrap_or(self.all_lanes());
            return self.masked(["gather", "scatter"], self.widen(ty), places, stored, mask);
        }
        // Sending idle lanes to a spare slot takes no branch.
        let places = self.mask_of(part).map_or(places, |mask| {
            let spare = Builder::before(self.entry.terminator()).alloca(ty);
            builder.select(mask, places, self.splat(spare))
        });
        (0..self.plan.layout.lanes).fold(self.widen(ty).poison(), |loaded, lane| {
            let lane = self.integer(32).constant(lane.into());
            let place = builder.lane(places, lane);
            match stored {
                Some(stored) => builder
                    .store(builder.lane(stored, lane), place)
                    .with_alignment(1),
                None => builder.with_lane(loaded, lane, builder.load(ty, place).with_alignment(1)),
            }
        })
    }

    /// Calls one of `llvm.masked.*`: the first to load, and the second to store.
    fn masked(
        &self,
        names: [&str; 2],
        ty: Type<'c>,
        place: Value<'c>,
        stored: Option<Value<'c>>,
        mask: Value<'c>,
    ) -> Value<'c> {
        let (module, which) = (self.plan.module, usize::from(stored.is_some()));
        let function =
            module.intrinsic(&format!("llvm.masked.{}", names[which]), &[ty, place.ty()]);
        let call = self.builder.call(
            function,
            &stored.map_or([place, mask, ty.poison()], |stored| [stored, place, mask]),
        );
        call.add_attribute(On::Parameter(which), module.context().attribute("align", 1));
        call
    }

    /// The lowest address of a part's records.
    fn run_start(&mut self, leader: Value<'c>, run: &Run<'c>, part: Part) -> Value<'c> {
        let (module, lanes) = (self.plan.module, self.plan.layout.lanes);
        let [own, first] =
            [leader, run.members[0].1].map(|access| access.accessed_address().expect("an access"));
        let lowest = self.scalar_at(
            own,
            part.row,
            part.column * lanes + if run.is_reversed { lanes - 1 } else { 0 },
        );
        self.add(
            lowest,
            address::split(module, first).1 - address::split(module, own).1,
        )
    }

    /// The vectors that cover a part's records, each as the number of its first element. The last one ends with the
    /// last field that is accessed, since what follows may be no memory at all.
    fn run_vectors(&self, run: &Run) -> Vec<u32> {
        let (lanes, last) = (self.plan.layout.lanes, run.members[run.members.len() - 1].0);
        let elements = (lanes - 1) * run.fields + last + 1;
        (0..elements.div_ceil(lanes))
            .map(|index| (index * lanes).min(elements - lanes))
            .collect()
    }

    /// Whose each element of a vector is, as a member's position and a lane.
    fn owners(&self, run: &Run, start: u32) -> Vec<Option<(usize, u32)>> {
        let lanes = self.plan.layout.lanes;
        let owner = |element: u32| {
            let (record, member) = (
                element / run.fields,
                run.members
                    .iter()
                    .position(|member| member.0 == element % run.fields)?,
            );
            Some((
                member,
                if run.is_reversed {
                    lanes - 1 - record
                } else {
                    record
                },
            ))
        };
        (start..start + lanes).map(owner).collect()
    }

    /// The elements of a vector that active lanes own.
    fn owned(&self, owners: &[Option<(usize, u32)>], part: Part) -> Value<'c> {
        let mask = self.mask_of(part).unwrap_or(self.all_lanes());
        let picks: Vec<_> = owners
            .iter()
            .map(|owner| owner.map_or(self.plan.layout.lanes, |owner| owner.1))
            .collect();
        self.builder.shuffle(mask, mask.ty().zero(), &picks)
    }

    fn load_run(&mut self, leader: Value<'c>, run: &Run<'c>) {
        let (ty, lanes, starts) = (
            self.widen(leader.ty()),
            self.plan.layout.lanes,
            self.run_vectors(run),
        );
        let size = self.plan.module.access_size_of(leader.ty());
        let mut results = vec![Vec::new(); run.members.len()];
        for part in self.parts_of(self.plan.shape(leader)) {
            let (first, mut vectors) = (self.run_start(leader, run, part), Vec::new());
            let mut picks = vec![vec![None; lanes as usize]; run.members.len()];
            for (index, &start) in starts.iter().enumerate() {
                let (place, owners) = (
                    self.builder.offset(first, u64::from(start) * size),
                    self.owners(run, start),
                );
                vectors.push(match self.mask {
                    Some(_) => self.masked(
                        ["load", "store"],
                        ty,
                        place,
                        None,
                        self.owned(&owners, part),
                    ),
                    None => self.builder.load(ty, place).with_alignment(1),
                });
                for (element, (member, lane)) in (0..)
                    .zip(owners)
                    .filter_map(|(element, owner)| Some((element, owner?)))
                {
                    picks[member][lane as usize].get_or_insert((index, element));
                }
            }
            for ((results, picks), member) in results.iter_mut().zip(&picks).zip(&run.members) {
                results.push(
                    self.reinterpret(self.permute(&vectors, picks), self.widen(member.1.ty())),
                );
            }
        }
        run.members
            .iter()
            .zip(results)
            .for_each(|(member, pieces)| self.define(member.1, pieces));
    }

    fn store_run(&mut self, leader: Value<'c>, run: &Run<'c>) {
        let (plan, ty, starts) = (
            self.plan,
            self.widen(accessed_type(leader)),
            self.run_vectors(run),
        );
        let (size, streams) = (
            plan.module.access_size_of(accessed_type(leader)),
            plan.can_stream(self.node, leader),
        );
        // The vectors of a row that may be streamed, which lie one after the other.
        let mut row = Vec::new();
        for part in self.parts() {
            let fields: Vec<_> = run
                .members
                .iter()
                .map(|member| self.vector(member.1.operand(0), part))
                .collect();
            let fields: Vec<_> = fields
                .into_iter()
                .map(|field| self.reinterpret(field, ty))
                .collect();
            let first = self.run_start(leader, run, part);
            for &start in &starts {
                let (place, owners) = (
                    self.builder.offset(first, u64::from(start) * size),
                    self.owners(run, start),
                );
                if owners.iter().all(Option::is_none) {
                    continue;
                }
                let vector = self.permute(&fields, &owners);
                if streams {
                    row.push((place, vector));
                } else if self.mask.is_some() || owners.contains(&None) {
                    self.masked(
                        ["load", "store"],
                        ty,
                        place,
                        Some(vector),
                        self.owned(&owners, part),
                    );
                } else {
                    self.builder.store(vector, place).with_alignment(1);
                }
            }
            if streams && part.column + 1 == plan.layout.columns {
                let (places, vectors): (Vec<_>, Vec<_>) = row.drain(..).unzip();
                stream::mark(
                    plan.module,
                    &self.builder,
                    self.extra_parameter(1),
                    places[0],
                    &vectors,
                );
            }
        }
    }

    /// The same bits as another vector type.
    pub(super) fn reinterpret(&self, vector: Value<'c>, ty: Type<'c>) -> Value<'c> {
        let (builder, words) = (&self.builder, self.widen(self.integer(64)));
        match (vector.ty().item().kind(), ty.item().kind()) {
            _ if vector.ty() == ty => vector,
            (TypeKind::Pointer(_), _) => builder.cast(
                Opcode::BitCast,
                builder.cast(Opcode::PtrToInt, vector, words),
                ty,
            ),
            (_, TypeKind::Pointer(_)) => builder.cast(
                Opcode::IntToPtr,
                builder.cast(Opcode::BitCast, vector, words),
                ty,
            ),
            _ => builder.cast(Opcode::BitCast, vector, ty),
        }
    }
}
