//! What the loops of neighbouring seeds share, as those of one program do: types, data and statics. Making a value
//! takes more code than using it, so sharing also saves time.

use std::rc::Rc;

use super::code::mentions;
use super::library::{ARC, BOOL, FLOAT, OBJECT};
use super::types::{Contents, Declaration, Integer, Type};
use super::writer::{Stage, Writer};

/// The length of a column. It is more than twice a loop's items.
pub const COLUMN: usize = 1024;

#[derive(Clone)]
pub enum Capture {
    /// The name of something that can be indexed, and the type of its items.
    Column(String, Type),
    /// A place.
    Value(String, Type),
    /// Forms that call the functions around a private static, and give a `$T`.
    Functions(Vec<String>),
}

/// A kind of output: the module of this name has `make` and `finish`.
#[derive(Clone)]
pub struct Output {
    pub name: String,
    pub item: Type,
    /// Whether its items are plain data.
    pub is_plain: bool,
}

pub struct World {
    pub integers: Vec<Integer>,
    /// The first three hold integers.
    pub columns: Vec<Capture>,
    /// The other captures, with their weights.
    pub values: Vec<(usize, Capture)>,
    pub outputs: Vec<(usize, Output)>,
    declarations: Vec<Rc<Declaration>>,
    items: Vec<Item>,
}

/// It mentions only those before it.
struct Item {
    name: String,
    definition: String,
    /// What a function does before a loop that mentions the name.
    preparation: String,
}

impl World {
    pub fn new(number: u64) -> Self {
        let writer = &mut Writer::new(1, number, Stage::Setup);
        writer.integers = Vec::from_iter((0..3).map(|_| writer.integer()));
        let mut world = World {
            integers: writer.integers.clone(),
            columns: Vec::new(),
            values: Vec::new(),
            outputs: Vec::new(),
            declarations: Vec::from_iter([0, 0, 1, 2].map(|count| writer.declaration(count))),
            items: Vec::new(),
        };
        for declaration in world.declarations.clone() {
            world.add(&declaration.name, declaration.definition(), String::new());
        }
        let integer = |writer: &mut Writer| Type::Integer(writer.integer());
        for item in [
            integer(writer),
            integer(writer),
            Type::Integer("u8"),
            Type::Leaf(&BOOL),
            Type::Leaf(&FLOAT),
            Contents::Plain.family(&world.declarations).ty(writer, 1),
        ] {
            world.add_column(writer, item);
        }
        world.add_values(writer);
        world.add_constants(writer);
        world.add_counters(writer);
        for _ in 0..3 {
            let item = integer(writer);
            world.add_output(writer, 4, item, Contents::Plain);
        }
        for (weight, depth) in [(2, 1), (2, 1), (1, 2), (1, 3)] {
            let item = Contents::Plain
                .family(&world.declarations)
                .ty(writer, depth);
            world.add_output(writer, weight, item, Contents::Plain);
        }
        let item = Contents::Plain
            .family(&world.declarations)
            .recurring(writer);
        world.add_output(writer, 2, item, Contents::Plain);
        for depth in [1, 2] {
            let item = Contents::Owned
                .family(&world.declarations)
                .ty(writer, depth);
            world.add_output(writer, 2, item, Contents::Owned);
        }
        world
    }

    /// The definitions that some code needs.
    pub fn definitions(&self, code: &str) -> String {
        self.items.iter().rev().fold(String::new(), |later, item| {
            if mentions(code, &item.name) || mentions(&later, &item.name) {
                item.definition.clone() + &later
            } else {
                later
            }
        })
    }

    /// The statements that go before a loop.
    pub fn preparations(&self, code: &str) -> String {
        let needed = self.items.iter().filter(|item| mentions(code, &item.name));
        needed.map(|item| item.preparation.as_str()).collect()
    }

    fn add(&mut self, name: &str, definition: String, preparation: String) {
        self.items.push(Item {
            name: name.into(),
            definition,
            preparation,
        });
    }

    /// Adds a function that makes a capture anew for each launch. `checks` are about `*value`.
    fn add_capture(&mut self, writer: &mut Writer, ty: &str, value: &str, checks: &str) -> String {
        let (name, salt) = (writer.name("c"), writer.below(1000));
        let checks = match checks {
            "" => String::new(),
            _ => format!("run.afterwards(Box::new(move |report| {{ {checks} }}));\n"),
        };
        let definition = format!(
            "#[inline(never)]\nfn {name}(run: &mut Run) -> &'static {ty} {{\nlet r = &mut Source({salt});\n\
             let value: &'static {ty} = leak({value});\n{checks}value\n}}\n"
        );
        self.add(&name, definition, format!("let {name} = {name}(run);\n"));
        name
    }

    fn add_column(&mut self, writer: &mut Writer, item: Type) {
        let (ty, value) = writer.weighted(&[
            (4, ("Vec<$E>", "$m")),
            (2, ("[$E]", "$m")),
            (3, ("[$E; $N]", "<[$E; $N]>::try_from($m).unwrap()")),
            (1, ("Buffer<$E>", "run.device.upload(&$m).unwrap()")),
            (1, ("Resident<Vec<$E>>", "run.device.keep($m).unwrap()")),
        ]);
        let items = format!("r.many($N, &|r| -> $E {{ {} }})", writer.make_text(&item));
        let [ty, value] = [ty, value].map(|form| {
            (form.replace("$m", &items).replace("$E", &item.name()))
                .replace("$N", &COLUMN.to_string())
        });
        let name = self.add_capture(writer, &ty, &value, "");
        self.columns.push(Capture::Column(name, item));
    }

    fn add_values(&mut self, writer: &mut Writer) {
        let scalar = writer.scalar();
        self.add_value(writer, 4, scalar);
        let shared = Contents::Pointers.family(&self.declarations).ty(writer, 1);
        self.add_value(writer, 3, Type::Holder(&ARC, shared.into()));
        let hidden = Contents::PointersAndAtomics
            .family(&self.declarations)
            .ty(writer, 1);
        self.add_value(writer, 3, Type::Holder(&OBJECT, hidden.into()));
        for (contents, depth) in [
            (Contents::Plain, 2),
            (Contents::Pointers, 3),
            (Contents::PointersAndAtomics, 1),
            (Contents::PointersAndAtomics, 3),
        ] {
            let ty = contents.family(&self.declarations).ty(writer, depth);
            self.add_value(writer, 2, ty);
        }
        for contents in [Contents::Pointers, Contents::PointersAndAtomics] {
            let ty = contents.family(&self.declarations).recurring(writer);
            self.add_value(writer, 2, ty);
        }
        let ty = Contents::Pointers.family(&self.declarations).ty(writer, 3);
        let value = format!(
            "run.device.keep::<{}>({}).unwrap()",
            ty.name(),
            writer.make_text(&ty)
        );
        let checks = writer.checks("(**value)", &ty);
        let name = self.add_capture(writer, &format!("Resident<{}>", ty.name()), &value, &checks);
        self.values
            .push((1, Capture::Value(format!("(**{name})"), ty)));
    }

    fn add_value(&mut self, writer: &mut Writer, weight: usize, ty: Type) {
        let (value, checks) = (writer.make_text(&ty), writer.checks("(*value)", &ty));
        let name = self.add_capture(writer, &ty.name(), &value, &checks);
        self.values
            .push((weight, Capture::Value(format!("(*{name})"), ty)));
    }

    fn add_constants(&mut self, writer: &mut Writer) {
        let (name, ty, factor) = (writer.name("C"), writer.integer(), writer.bits() | 1);
        let definition = format!(
            "static {name}: [{ty}; {COLUMN}] = {{ let (mut table, mut at) = ([0; {COLUMN}], 0);\n\
             while at < {COLUMN} {{ table[at] = (at.wrapping_mul({factor:#x}usize) >> 23) as {ty}; at += 1; }} table }};\n"
        );
        self.add(&name, definition, String::new());
        self.values
            .push((1, Capture::Column(name, Type::Integer(ty))));

        let (name, ty) = (
            writer.name("C"),
            Contents::Plain.family(&self.declarations).ty(writer, 2),
        );
        let ty = Type::Array(ty.into(), 3);
        writer.stage = Stage::Compilation;
        let definition = format!(
            "static {name}: {} = {};\n",
            ty.name(),
            writer.make_text(&ty)
        );
        writer.stage = Stage::Setup;
        self.add(&name, definition, String::new());
        self.values.push((1, Capture::Value(name, ty)));
    }

    /// A module with two private arrays of atomics. Loops read some of one, and count in the other.
    fn add_counters(&mut self, writer: &mut Writer) {
        let name = writer.name("s");
        let (atomic, ty) = writer.pick(&[
            ("AtomicU32", "u32"),
            ("AtomicU64", "u64"),
            ("AtomicU16", "u16"),
        ]);
        let length = writer.pick(&[8, 4096, 1 << 16, 1 << 18]);
        let inline = writer.pick(&["#[inline(never)]", "#[inline(never)]", "#[inline]"]);
        let [read, counted] = ["SETTINGS", "COUNTS"].map(|array| (array, writer.below(length - 1)));
        // Each of the two has a neighbour, which an index may choose.
        let choose = |writer: &mut Writer, (array, first): (&str, usize)| match writer.below(4) {
            0 => format!("{array}[{first} + x as usize % 2]"),
            _ => format!("{array}[{first}]"),
        };
        let slots = [read, counted]
            .map(|(array, at)| [at, at + 1].map(|at| format!("{array}[{at}]")))
            .concat();
        let each =
            |form: &str| String::from_iter(slots.iter().map(|slot| form.replace("$p", slot)));
        let definition = format!(
            "mod {name} {{\nuse super::*;\n\
             static SETTINGS: [{atomic}; {length}] = [const {{ {atomic}::new(0) }}; {length}];\n\
             static COUNTS: [{atomic}; {length}] = [const {{ {atomic}::new(0) }}; {length}];\n\
             {inline}\npub fn get(x: u32) -> {ty} {{ {}.load(Relaxed) ^ {}.load(Relaxed) >> (x % 8) }}\n\
             {inline}\npub fn count(x: u32) {{ {}.fetch_add(x as {ty}, Relaxed); }}\n\
             {inline}\nfn check(report: &mut Report) {{ {} }}\n\
             {inline}\npub fn reset(run: &mut Run) {{ let r = &mut Source(1); {} run.afterwards(Box::new(check)); }}\n}}\n",
            choose(writer, read),
            slots[1],
            choose(writer, counted),
            each("report.atomic($p.load(Relaxed) as u64);"),
            each(&format!("$p.store(r.number(64) as {ty}, Relaxed);")),
        );
        self.add(&name, definition, format!("{name}::reset(run);\n"));
        let forms = [
            format!("({name}::get($u) as $T)"),
            format!("({{ {name}::count($u); $x }})"),
        ];
        self.values.push((2, Capture::Functions(forms.into())));
    }

    fn add_output(&mut self, writer: &mut Writer, weight: usize, item: Type, contents: Contents) {
        let (name, ty, is_plain) = (
            writer.name("output"),
            item.name(),
            contents == Contents::Plain,
        );
        let (storage, stored, fetched) = if is_plain && writer.one_in(3) {
            let stored = "run.device.upload(&items).unwrap()";
            (
                format!("Buffer<{ty}>"),
                stored,
                "output.to_vec().unwrap().leak()",
            )
        } else {
            (format!("[{ty}]"), "items", "output")
        };
        let definition = format!(
            "mod {name} {{\nuse super::*;\n\
             #[inline(never)]\npub(super) fn make(run: &Run, salt: u64) -> &'static mut {storage} {{\n\
             let items = Source(salt).many(run.length, &|r| -> {ty} {{ {} }});\nleak({stored})\n}}\n\
             #[inline(never)]\npub(super) fn finish(report: &mut Report, output: &'static {storage}) {{\n\
             for item in {fetched}.iter() {{ {} report.item(item); }}\n}}\n}}\n",
            writer.make_text(&item),
            writer.checks("(*item)", &item),
        );
        self.add(&name, definition, String::new());
        self.outputs.push((
            weight,
            Output {
                name,
                item,
                is_plain,
            },
        ));
    }
}
