//! One seed's closure, and the loop that runs it.

use super::blocks::Tiling;
use super::code::{Code, Edit, Edits};
use super::types::Type;
use super::world::{Output, World};
use super::writer::{Stage, Variable, Writer};

/// How many neighbouring seeds share a [`World`].
pub const WORLD: u64 = 64;
/// How many neighbouring seeds share a [`Shape`], so that they can share a loop too.
pub const SHAPE: u64 = 8;

/// What a portable device may refuse: words of its error, and those of which the closure must then have one.
const LIMITS: &[(&str, &[&str])] = &[
    ("once all its calls are inlined", &[".sort"]),
    (
        "needs a heap",
        &[
            ".sort()",
            "Arc::clone",
            "Vec::from_iter",
            "Box::new",
            "Arc::new",
            "String::from",
            ".push(",
        ],
    ),
];

/// The body of a loop, perhaps made simpler.
#[derive(Clone)]
pub struct Closure {
    /// All else follows from it.
    pub seed: u64,
    body: Code,
    edits: Edits,
}

/// A method of `Device`, with its outputs.
pub struct Shape {
    method: Method,
    outputs: Vec<Output>,
    /// That of each output.
    length: usize,
    is_move: bool,
}

enum Method {
    Each,
    /// With the width.
    Grid(usize),
    /// With their length.
    Chunks(usize),
    /// Into the type of the first output.
    Map,
    Reduce,
    Tiles(Tiling),
}

impl Closure {
    pub(super) fn new(seed: u64, world: &World) -> Self {
        let shape = Shape::new(seed, world);
        let writer = &mut Writer::new(3, seed, Stage::Loop);
        writer.integers = world.integers.clone();
        writer.scope.captures = vec![
            writer.pick(&world.columns[..3]),
            writer.pick(&world.columns),
        ];
        for _ in 0..writer.below(3) {
            let value = writer.weighted(&world.values);
            writer.scope.captures.push(value);
        }
        // A panic in `reduce` need not name its item.
        writer.scope.may_panic = !matches!(shape.method, Method::Reduce) && writer.one_in(2);
        writer.is_tangled = writer.one_in(16);
        Closure {
            seed,
            body: shape.body(writer),
            edits: Edits::new(),
        }
    }

    /// Its statements.
    pub fn text(&self) -> String {
        self.body.text(&self.edits)
    }

    /// Whether the manual lets a portable device refuse it with this error.
    pub fn may_be_refused(&self, error: &str) -> bool {
        let text = self.text();
        error.contains("which the device lacks")
            || LIMITS.iter().any(|(refusal, causes)| {
                error.contains(refusal) && causes.iter().any(|cause| text.contains(cause))
            })
    }

    /// Whether it can share a loop: a refusal would be that of all, and barriers in many branches are slow to compile.
    pub fn is_sociable(&self) -> bool {
        !self.text().contains("block.") && !LIMITS.iter().any(|limit| self.may_be_refused(limit.0))
    }

    /// The edits that make it shorter, with the largest saving first.
    pub fn simplifications(&self) -> Vec<(usize, Edit)> {
        let mut edits = self.body.simplifications(&self.edits);
        let length = |edit: &(usize, Edit)| self.with(edit.clone()).text().len();
        let own = self.text().len();
        edits.sort();
        edits.dedup();
        edits.retain(|edit| length(edit) < own);
        edits.sort_by_cached_key(length);
        edits
    }

    /// A node keeps the edit that it has.
    pub fn with(&self, (node, edit): (usize, Edit)) -> Self {
        let mut simpler = self.clone();
        simpler.edits.entry(node).or_insert(edit);
        simpler
    }
}

impl Shape {
    pub fn new(seed: u64, world: &World) -> Self {
        let writer = &mut Writer::new(2, seed / SHAPE, Stage::Loop);
        let mut outputs = vec![writer.weighted(&world.outputs)];
        // Most are more than the widest gang, and a multiple of none.
        let mut length = writer.pick(&[83, 157, 203, 256, 299]);
        let method = match writer.below(100) {
            0..60 => Method::Each,
            60..68 => Method::Grid(writer.pick(&[5, 19, 37, 70])),
            68..76 => Method::Chunks(1 + writer.below(5)),
            76..94 => Method::Map,
            94 => Method::Reduce,
            // A block's arrays hold copies.
            _ if !outputs[0].is_plain => Method::Each,
            _ => Method::Tiles(Tiling {
                size: writer.pick(&[&[32][..], &[50], &[8, 4], &[20, 3]]).into(),
                width: 37,
                item: outputs[0].item.clone(),
            }),
        };
        if let Method::Each | Method::Grid(_) = method {
            for _ in 0..writer.weighted(&[(8, 0), (9, 1), (2, 2), (1, 3)]) {
                outputs.push(writer.weighted(&world.outputs));
            }
        }
        if let Method::Grid(width) | Method::Tiles(Tiling { width, .. }) = method {
            length -= length % width;
        }
        Shape {
            method,
            outputs,
            length,
            is_move: writer.one_in(3),
        }
    }

    fn body(&self, writer: &mut Writer) -> Code {
        let outputs = self.outputs.iter().enumerate();
        let mut outputs = Vec::from_iter(outputs.map(|(index, output)| Variable {
            place: format!("(*o{index})"),
            ty: output.item.clone(),
            is_mutable: true,
        }));
        writer.scope.exit = Some("return;");
        match &self.method {
            Method::Each | Method::Grid(_) => writer.body(&outputs, 3),
            Method::Chunks(_) => {
                outputs[0].ty = Type::Slice(outputs[0].ty.clone().into());
                writer.body(&outputs, 3)
            }
            Method::Map => {
                writer.scope.exit = Some("return o0;");
                outputs[0].place = "o0".into();
                let start = format!("let mut o0: {} = ", outputs[0].ty.name());
                let first = writer.make(&outputs[0].ty);
                let body = writer.body(&outputs, 3);
                Code::join(vec![start.into(), first, ";\n".into(), body, "o0\n".into()])
            }
            Method::Reduce => {
                writer.scope.exit = Some("return 1;");
                outputs[0].place = "o0".into();
                outputs[0].ty = Type::Integer("u64");
                let body = writer.body(&outputs, 3);
                Code::join(vec!["let mut o0 = 0u64;\n".into(), body, "o0\n".into()])
            }
            Method::Tiles(tiling) => writer.block_body(tiling),
        }
    }

    /// The statements that launch a closure with this body, report its outputs, and give the launch's result.
    pub fn launch(&self, body: &str) -> String {
        let each = |form: &str| {
            String::from_iter(self.outputs.iter().enumerate().map(|(index, output)| {
                (form.replace('#', &index.to_string())).replace('@', &output.name)
            }))
        };
        let tuple = |form: &str| match self.outputs.len() {
            1 => each(form),
            _ => format!("({})", each(&format!("{form}, "))),
        };
        let (lent, items) = (tuple("&mut *o#"), tuple("o#"));
        let keyword = if self.is_move { "move " } else { "" };
        let start = match &self.method {
            Method::Each => format!("for_each({lent}, {keyword}|i, {items}| {{"),
            Method::Grid(width) => format!(
                "for_each_2d({lent}, {width}, {keyword}|x, y, {items}| {{\nlet i = y * {width} + x;"
            ),
            Method::Chunks(length) => {
                format!("for_each_chunk({lent}, {length}, {keyword}|i, o0| {{")
            }
            Method::Map => {
                return format!(
                    "let items = run.device.map(0..run.length, {keyword}|i| {{\n{body}}})?;\n\
                     Ok(run.report.items(items))\n"
                );
            }
            Method::Reduce => {
                return format!(
                    "let sum = run.device.reduce(0..run.length, 0, {keyword}|i| {{\n{body}}}, u64::wrapping_add)?;\n\
                     Ok(run.report.item(leak(sum)))\n"
                );
            }
            Method::Tiles(Tiling { size, width, .. }) => match size[..] {
                [length] => {
                    format!("for_each_tile_1d({lent}, {length}, {keyword}|block, mut tile| {{")
                }
                _ => format!(
                    "for_each_tile({lent}, {width}, {size:?}, {keyword}|block, mut tile| {{"
                ),
            },
        };
        format!(
            "{}let result = run.device.{start}\n{body}}});\n{}result\n",
            each("let o# = @::make(run, #);\n"),
            each("@::finish(&mut run.report, o#);\n"),
        )
    }

    /// The harness's `Extent`.
    pub fn extent(&self) -> String {
        let (step, items, is_exact) = match &self.method {
            Method::Each | Method::Map | Method::Reduce => (1, 1, true),
            Method::Grid(width) => (*width, *width, false),
            Method::Chunks(length) => (*length, 1, true),
            Method::Tiles(Tiling { size, width, .. }) => match size[..] {
                [columns, rows] => (rows * width, width.div_ceil(columns), false),
                _ => (size[0], 1, false),
            },
        };
        let length = self.length;
        format!("Extent {{ length: {length}, step: {step}, items: {items}, is_exact: {is_exact} }}")
    }
}
