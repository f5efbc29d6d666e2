//! A model of how rustc lays types out. Nothing promises that layout, so the model is believed only where it
//! reproduces the types that rustc has described.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Evidence, Tag, Type};

/// All of a type that the layout of another depends on.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    niche: Option<Niche>,
}

/// An integer of which only `first..=last` is valid, which may wrap around.
#[derive(Clone, Copy, PartialEq)]
struct Niche {
    offset: u64,
    size: u64,
    first: u128,
    last: u128,
}

/// What a type's definition may say of its layout. Debug info does not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Repr {
    Rust,
    /// A struct whose last field may be unsized, and so stays last.
    OpenEnded,
    /// `repr(C)` on a struct.
    InOrder,
    /// `repr(u8)` and its kin on an enum, with the tag's size.
    Integer(u64),
    /// `repr(C)` on an enum, with the tag's size.
    TaggedUnion(u64),
}

/// The places of a type's fields. A struct or a union has one variant.
#[derive(Clone, PartialEq)]
pub struct Arrangement {
    pub layout: Layout,
    pub offsets: Vec<Vec<u64>>,
    pub discriminant: Option<Range<u64>>,
    pub values: Vec<Option<u128>>,
}

/// Which of a niche's values an enum takes.
#[derive(Clone, Copy, PartialEq)]
pub enum NicheRule {
    /// Those on the side that is nearer to 0.
    Side,
    /// As that, but a single value is the one that is smaller as a signed number (rust-lang/rust 155473).
    Magnitude,
}

/// Which end of a struct its niche is moved to.
#[derive(Clone, Copy, PartialEq)]
enum Bias {
    Start,
    End,
}

impl<'t> Type<'t> {
    /// Gives `None` where the model cannot tell.
    pub(super) fn layout(self) -> Option<Layout> {
        if let Evidence::Rebuilt { layout, .. } = self.node().source {
            return layout;
        }
        let (size, align) = (self.size(), self.align());
        let valid = |size, first, last| Niche::new(0, size, first, last);
        let non_zero = |size| valid(size, 1, u128::MAX);
        let (path, values) = (self.path(), &self.node().values);
        let niche = match (self.tag(), path.as_str()) {
            (Tag::Unknown | Tag::Function, _) | (Tag::Basic, "!") => return None,
            (Tag::Basic, "bool") => valid(1, 0, 1),
            (Tag::Basic, "char") => valid(4, 0, char::MAX.into()),
            (Tag::Basic | Tag::Union, _) => None,
            _ if self.is_cell() => None,
            (Tag::Enumeration, _) => valid(
                size,
                *values.iter().min()? as u128,
                *values.iter().max()? as u128,
            ),
            (Tag::Array, _) if size == 0 => None,
            (Tag::Array, _) => self.base()?.layout()?.niche,
            _ if self.name().starts_with('*') => None,
            _ if self.tag() == Tag::Pointer || self.is_wide_pointer() => non_zero(size.min(8)),
            _ if self.name_in_std() == Some("NonNull") => non_zero(8),
            _ => match path.strip_prefix("core::num::niche_types::") {
                Some("UsizeNoHighBit") => valid(size, 0, isize::MAX as u128),
                Some("Nanoseconds") => valid(size, 0, 999_999_999),
                Some("NonZeroCharInner") => valid(size, 1, char::MAX.into()),
                Some(name) if name.starts_with("NonZero") => non_zero(size),
                Some(_) => return None,
                None => self.niche_of_fields()?,
            },
        };
        Some(Layout { size, align, niche })
    }

    fn niche_of_fields(self) -> Option<Option<Niche>> {
        let fields = self.field_layouts()?;
        if self.tag() == Tag::Struct && fields[0].iter().all(|field| field.niche.is_none()) {
            return Some(None);
        }
        let reprs = self.possible_reprs().into_iter();
        let mut niches = reprs.filter_map(|repr| Some(self.reproduce(&fields, repr)?.niche));
        let first = niches.next()?;
        niches.all(|niche| niche == first).then_some(first)
    }

    /// Itself if it is a struct or a union, or else its variants.
    pub(super) fn variants(self) -> Vec<Self> {
        match self.tag() {
            Tag::Enum => self.fields().iter().map(|variant| variant.ty).collect(),
            _ => vec![self],
        }
    }

    pub(super) fn field_layouts(self) -> Option<Vec<Vec<Layout>>> {
        let layouts = |variant: Self| variant.fields().iter().map(|one| one.ty.layout()).collect();
        self.variants().into_iter().map(layouts).collect()
    }

    pub(super) fn possible_reprs(self) -> Vec<Repr> {
        match (self.tag(), self.discriminant()) {
            (Tag::Struct, _) => vec![Repr::Rust, Repr::OpenEnded, Repr::InOrder],
            (_, Some(Range { start: 0, end })) => {
                vec![Repr::Rust, Repr::Integer(end), Repr::TaggedUnion(end)]
            }
            _ => vec![Repr::Rust],
        }
    }

    /// The model's layout for it, if that puts everything where it is.
    pub(super) fn reproduce(self, fields: &[Vec<Layout>], repr: Repr) -> Option<Layout> {
        let made = self.arrange(fields, repr)?;
        let is_in_place = |(variant, offsets): (Self, &Vec<u64>)| {
            let mut fields = variant.fields().into_iter().zip(offsets);
            fields.all(|(field, &offset)| field.offset == offset || field.ty.size() == 0)
        };
        let values = self.fields().into_iter().map(|variant| variant.value);
        let mut variants = self.variants().into_iter().zip(&made.offsets);
        let is_same = made.layout.size.next_multiple_of(self.align()) == self.size()
            && made.layout.align <= self.align()
            && made.discriminant == self.discriminant()
            && (made.discriminant.is_none() || values.eq(made.values))
            && variants.all(is_in_place);
        is_same.then_some(made.layout)
    }

    /// Lays out another instance of its generic, which has these fields in its variants.
    pub(super) fn arrange(self, variants: &[Vec<Layout>], repr: Repr) -> Option<Arrangement> {
        let alone = |(layout, offsets)| Arrangement {
            layout,
            offsets: vec![offsets],
            discriminant: None,
            values: vec![None],
        };
        let mut made = match (variants, repr) {
            ([], _) => return None,
            ([fields], _) if self.tag() == Tag::Union => {
                let layout = around(fields, None);
                alone((layout, vec![0; fields.len()]))
            }
            (_, Repr::Integer(_) | Repr::TaggedUnion(_)) => {
                let values = self.fields().into_iter().map(|variant| variant.value);
                with_tag(variants, repr, values.collect::<Option<_>>()?)?
            }
            ([fields], _) => alone(record(fields, repr)),
            _ => {
                let tagged = with_tag(variants, repr, (0..variants.len() as u128).collect())?;
                let cost = |one: &Arrangement| (one.layout.size, Reverse(one.layout.room()));
                let smaller = in_niche(variants, self.habits.niches.unwrap_or(NicheRule::Side))
                    .filter(|other| cost(other) < cost(&tagged));
                smaller.unwrap_or(tagged)
            }
        };
        match self.name_in_std() {
            Some("UnsafeCell") => made.layout.niche = None,
            Some("NonNull") => made.layout.niche = Niche::new(0, 8, 1, u128::MAX),
            _ => {}
        }
        Some(made)
    }
}

impl Layout {
    /// How many invalid values its niche has.
    fn room(&self) -> u128 {
        self.niche.map_or(0, Niche::room)
    }
}

impl Niche {
    fn new(offset: u64, size: u64, first: u128, last: u128) -> Option<Self> {
        let mask = u128::MAX.checked_shr(128 - 8 * size as u32)?;
        let niche = Niche {
            offset,
            size,
            first: first & mask,
            last: last & mask,
        };
        (niche.room() != 0).then_some(niche)
    }

    fn mask(self) -> u128 {
        u128::MAX >> (128 - 8 * self.size)
    }

    fn room(self) -> u128 {
        self.first.wrapping_sub(self.last).wrapping_sub(1) & self.mask()
    }

    /// Takes so many values. Gives the first of them, and what is left.
    fn take(self, count: u128, rule: NicheRule) -> Option<(u128, Option<Niche>)> {
        let (below, above) = (
            self.first.wrapping_sub(count),
            self.last.wrapping_add(count),
        );
        let magnitude = |value: u128| (value & self.mask()).min(value.wrapping_neg() & self.mask());
        let goes_down = match self.first <= self.mask() - self.last {
            _ if rule == NicheRule::Magnitude
                && count == 1
                && (self.first, self.last) != (0, 1) =>
            {
                magnitude(below) <= magnitude(above)
            }
            _ if self.first > self.last => false,
            true => count <= self.first,
            false => (1..=self.first).contains(&(above & self.mask())),
        };
        let left = |first, last| Niche::new(self.offset, self.size, first, last);
        (count <= self.room()).then(|| match goes_down {
            true => (below, left(below, self.last)),
            false => (self.last.wrapping_add(1), left(self.first, above)),
        })
    }
}

/// The least layout that any of these fits in.
fn around(parts: &[Layout], niche: Option<Niche>) -> Layout {
    let align = parts.iter().map(|part| part.align).fold(1, u64::max);
    let size = parts.iter().map(|part| part.size).fold(0, u64::max);
    let size = size.next_multiple_of(align);
    Layout { size, align, niche }
}

fn record(fields: &[Layout], repr: Repr) -> (Layout, Vec<u64>) {
    let movable = match repr {
        Repr::Rust => fields.len(),
        Repr::OpenEnded => fields.len().saturating_sub(1),
        _ => 0,
    };
    let with = |bias| {
        let mut order = Vec::from_iter(0..fields.len());
        order[..movable].sort_by_key(|&index| {
            let (field, group) = (fields[index], group(&fields[..movable], index, bias));
            let [before, after] = margins(field).unwrap_or_default();
            match bias {
                Bias::Start => (Reverse(group), !field.room(), before),
                Bias::End => (Reverse(group), field.room(), !after),
            }
        });
        place(fields, &order, 0, bias)
    };
    let first = with(Bias::Start);
    match margins(first.0) {
        Some([before, after]) if repr != Repr::OpenEnded && before != 0 && after != 0 => {
            let second = with(Bias::End);
            let is_better = margins(second.0).is_some_and(|[moved, _]| moved > before.max(after));
            if is_better { second } else { first }
        }
        _ => first,
    }
}

/// The bytes before and after a niche.
fn margins(layout: Layout) -> Option<[u64; 2]> {
    let niche = layout.niche?;
    Some([niche.offset, layout.size - niche.offset - niche.size])
}

/// The logarithm of the alignment that a field is sorted by, which its size may raise.
fn group(fields: &[Layout], index: usize, bias: Bias) -> u32 {
    let (field, most_room) = (fields[index], fields.iter().map(Layout::room).max());
    let raised = field.align.max(field.size).trailing_zeros();
    match bias {
        _ if most_room == Some(0) => raised,
        Bias::Start => raised.min(around(fields, None).align.trailing_zeros()),
        Bias::End if most_room == Some(field.room()) => field.align.trailing_zeros(),
        Bias::End => raised,
    }
}

/// Puts fields one after another, from an offset on.
fn place(fields: &[Layout], order: &[usize], start: u64, bias: Bias) -> (Layout, Vec<u64>) {
    let (mut whole, mut offsets, mut end) = (around(fields, None), vec![0; fields.len()], start);
    for &index in order {
        let (field, offset) = (fields[index], end.next_multiple_of(fields[index].align));
        if let Some(niche) = field.niche
            && (field.room() > whole.room() || (field.room() == whole.room() && bias == Bias::End))
        {
            let offset = offset + niche.offset;
            whole.niche = Some(Niche { offset, ..niche });
        }
        (offsets[index], end) = (offset, offset + field.size);
    }
    whole.size = end.next_multiple_of(whole.align);
    (whole, offsets)
}

/// An enum that starts with its discriminant.
fn with_tag(variants: &[Vec<Layout>], repr: Repr, values: Vec<u128>) -> Option<Arrangement> {
    let (mut width, start) = match repr {
        Repr::Integer(width) => (width, width),
        Repr::TaggedUnion(width) => (width, width.max(around(&variants.concat(), None).align)),
        _ => (variants.len() <= 256).then_some((1, 1))?,
    };
    let (mut layouts, mut offsets, mut first_aligns) = (Vec::new(), Vec::new(), Vec::new());
    for fields in variants {
        let mut order = Vec::from_iter(0..fields.len());
        if repr == Repr::Rust {
            order.sort_by_key(|&index| (group(fields, index, Bias::Start), fields[index].room()));
        }
        let mut in_order = order.iter().map(|&index| fields[index]);
        let first = in_order.find(|field| (field.size, field.align) != (0, 1));
        first_aligns.extend(first.map(|field| field.align));
        let (layout, places) = place(fields, &order, start, Bias::Start);
        layouts.push(layout);
        offsets.push(places);
    }
    // The tag grows into the padding that all variants have after it.
    if repr == Repr::Rust {
        let padded = first_aligns.into_iter().min();
        width = padded.filter(|&align| align <= 16).unwrap_or(1);
    }
    layouts.push(Layout {
        size: width,
        align: width,
        niche: None,
    });
    let niche = Niche::new(0, width, *values.iter().min()?, *values.iter().max()?);
    Some(Arrangement {
        layout: around(&layouts, niche),
        offsets,
        discriminant: Some(0..width),
        values: values.into_iter().map(Some).collect(),
    })
}

/// An enum whose discriminant lies in the niche of its largest variant.
fn in_niche(variants: &[Vec<Layout>], rule: NicheRule) -> Option<Arrangement> {
    let records = variants.iter().map(|fields| record(fields, Repr::Rust));
    let (layouts, mut offsets): (Vec<_>, Vec<_>) = records.unzip();
    let largest = (0..layouts.len()).max_by_key(|&index| layouts[index].size)?;
    let others = Vec::from_iter((0..layouts.len()).filter(|&index| index != largest));
    let (niche, first) = (layouts[largest].niche?, *others.first()?);
    let (start, left) = niche.take((others.last()? - first + 1) as u128, rule)?;
    let (layout, mut values) = (around(&layouts, left), vec![None; layouts.len()]);
    for index in others {
        values[index] = Some(start.wrapping_add((index - first) as u128) & niche.mask());
        if layouts[index].size > niche.offset {
            let shift = (niche.offset + niche.size).next_multiple_of(layouts[index].align);
            if shift + layouts[index].size > layout.size {
                return None;
            }
            offsets[index].iter_mut().for_each(|at| *at += shift);
        }
    }
    Some(Arrangement {
        layout,
        offsets,
        discriminant: Some(niche.offset..niche.offset + niche.size),
        values,
    })
}
