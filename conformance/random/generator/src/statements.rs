//! The body of a closure. Its forms have the holes of [expressions](super::expressions), and more: `$B` is a block, `$w`
//! declares a `$T` for the next block, `$s` is a column of integers, `$L` is a new label, and `$l` one that is in scope.

use super::code::{Code, Role};
use super::library::{ARC, OPTION};
use super::types::Type;
use super::world::Capture;
use super::writer::{Holes, Variable, Writer};

const BRANCHES: &[&str] = &[
    "if $c $B",
    "if $c $B",
    "if $c $B else $B",
    "match $u % 5 { 0 => $B 1 | 3 => $B _ => {} }",
    "match $y.checked_rem(5) { Some(0) => $B Some(rest) if $c => { let $w = rest as $T; $B } _ => {} }",
    "if let Some($w) = $x.checked_sub($x) $B",
];

/// Each ends after a few rounds.
const LOOPS: &[&str] = &[
    "$L: for round in 0..3 { let $w = round as $T; $B }",
    "{ let end = $u % 7; $L: for round in 0..end { let $w = round as $T; $B } }",
    "{ let end = $u % 9; $L: for round in (1..=end).rev().step_by(2) { let $w = round as $T; $B } }",
    "{ let mut rest = $u % 600; $L: while rest != 0 { rest /= 3; let $w = rest as $T; $B } }",
    "{ let row = &$s[i..][..$i % 6]; $L: for &item in row { let $w = item as $T; $B } }",
    "{ let row = &$s[$i % 200..][..7]; $L: for pair in row.chunks(2) { let $w = pair[pair.len() - 1] as $T; $B } }",
    // Jump threading makes this one irreducible.
    "{ let (mut state, mut fuel) = ($c, 5); $L: while fuel != 0 { fuel -= 1; if state { state = false; $B } else { state = true; $B } } }",
];

const JUMPS: &[&str] = &[
    "if $c { break $l; }",
    "if $c { continue $l; }",
    "if $c { $B break $l; }",
];

const PANICS: &[&str] = &[
    "assert!($u % 61 != 7, \"item {} has {}\", i, $x as i32);",
    "if i > 70 && $c { panic!(\"gave up\"); }",
];

impl Writer {
    /// About `length` statements, whose results all reach the outputs. It declares the variable `sum`.
    pub fn body(&mut self, outputs: &[Variable], length: usize) -> Code {
        let (first, ty) = (self.scope.variables.len(), self.integer());
        let start = self.node(Role::Number(ty), |this| this.input(Holes::new(ty, 0)));
        let mut parts = vec![self.node(Role::Declaration("sum".into()), |_| {
            Code::join(vec!["let mut sum = ".into(), start, ";\n".into()])
        })];
        self.declare("sum", Type::Integer(ty), true);
        self.scope.variables.extend_from_slice(outputs);
        self.written.clear();

        for _ in 0..1 + self.below(length) {
            parts.extend(self.statement(0));
        }
        let locals = self.scope.variables[first + 1 + outputs.len()..].to_vec();
        for local in locals {
            parts.push(self.usage(&local.place, &local.ty));
        }
        for output in outputs.iter().skip(1) {
            if !self.written.contains(&output.place) {
                parts.push(self.line(|this| this.write(output)));
            }
        }
        if let Some(output) = outputs.first() {
            parts.push(self.line(|this| this.result(output)));
        }
        Code::join(parts)
    }

    /// Leaves `sum` in an output, and keeps what the body has written there.
    fn result(&mut self, output: &Variable) -> Code {
        let (mut place, mut ty) = (Code::from(&output.place), output.ty.clone());
        while let Some(part) = self.part(&place, &ty, Holes::SHALLOW) {
            (place, ty) = part;
        }
        let is_written = self.written.contains(&output.place);
        let form = match ty {
            Type::Integer(ty) if is_written => format!("$p ^= sum as {ty};"),
            Type::Integer(ty) => format!("$p = sum as {ty};"),
            _ if is_written => "if sum & 2 == 0 { $p = $m; }".into(),
            _ => "$p = $m;".into(),
        };
        self.fill_with(&form, Holes::SHALLOW, |this, hole| match hole {
            'p' => Some(place.clone()),
            _ => Some(this.scoped(|this| {
                this.scope.variables.retain(|one| one.place == "sum");
                this.make(&ty)
            })),
        })
    }

    pub fn line(&mut self, write: impl FnOnce(&mut Self) -> Code) -> Code {
        self.node(Role::Statement, |this| {
            Code::join(vec![write(this), "\n".into()])
        })
    }

    /// One statement, or a declaration and those that go with it.
    fn statement(&mut self, depth: usize) -> Vec<Code> {
        let leave = self
            .scope
            .exit
            .map(|exit| format!("if $c && $c {{ {exit} }}"));
        let deepest = if self.is_tangled { 3 } else { 2 };
        let form = match self.below(if self.is_tangled { 180 } else { 100 }) {
            0..12 | 100..120 if depth < deepest => self.pick(BRANCHES),
            12..19 | 120..160 if depth < deepest => self.pick(LOOPS),
            19..29 if depth == 0 => return self.local_number(),
            29..38 if depth == 0 => return self.local_value(),
            38..41 if depth == 0 && self.scope.may_panic => return self.owner(),
            41..45 if self.scope.may_panic => self.pick(PANICS),
            45..47 if leave.is_some() => leave.as_deref().unwrap_or_default(),
            47..60 | 160.. if !self.scope.labels.is_empty() => self.pick(JUMPS),
            _ => {
                let variable = self.pick(&self.mutable());
                return vec![self.line(|this| this.write(&variable))];
            }
        };
        vec![self.control(form, depth)]
    }

    fn control(&mut self, form: &str, depth: usize) -> Code {
        let (ty, mut declared) = (self.integer(), None);
        let mut own = |this: &mut Self, hole| match hole {
            'l' => Some(this.pick(&this.scope.labels.clone()).into()),
            's' => Some(this.pick(&this.integer_columns()).0.into()),
            'L' => {
                let label = this.name("'v");
                this.scope.labels.push(label.clone());
                Some(label.into())
            }
            'w' => Some(Code::from(&*declared.insert(this.name("v")))),
            'B' => Some(this.scoped(|this| {
                if let Some(name) = declared.take() {
                    this.declare(&name, Type::Integer(ty), false);
                }
                let mut parts = vec!["{\n".into()];
                for _ in 0..1 + this.below(3) / 2 {
                    parts.extend(this.statement(depth + 1));
                }
                parts.push("}".into());
                Code::join(parts)
            })),
            _ => None,
        };
        self.scoped(|this| this.line(|this| this.fill_with(form, Holes::new(ty, 1), &mut own)))
    }

    /// Brings a variable of some value into scope.
    fn local(&mut self, ty: Type, value: impl FnOnce(&mut Self) -> Code) -> Code {
        let name = self.name("v");
        let start = format!("let mut {name}: {} = ", ty.name());
        let code = self.node(Role::Declaration(name.clone()), |this| {
            Code::join(vec![start.into(), value(this), ";\n".into()])
        });
        self.declare(&name, ty, true);
        code
    }

    fn local_number(&mut self) -> Vec<Code> {
        let ty = self.integer();
        vec![self.local(Type::Integer(ty), |this| this.effect(Holes::new(ty, 2), ""))]
    }

    /// An array, or a value like one in scope, and a change to it.
    fn local_value(&mut self) -> Vec<Code> {
        let like = self.pick(&self.mutable()).ty;
        let ty = match (self.below(5), like) {
            (0, like @ (Type::Declared(..) | Type::Tuple(_))) => like,
            (1, _) => Type::Holder(&OPTION, self.scalar().into()),
            _ => {
                // `std` sorts more than 20 items in another way.
                let length =
                    self.weighted(&[(4, 3), (4, 4), (4, 5), (2, 8), (3, 9), (1, 16), (2, 25)]);
                let column = self.pick(&self.integer_columns()).1;
                Type::Array(
                    Type::Integer(self.pick(&["u8", "i32", column])).into(),
                    length,
                )
            }
        };
        let declaration = self.local(ty.clone(), |this| this.make(&ty));
        let variable = self.mutable().pop().expect("it was just declared");
        vec![declaration, self.line(|this| this.write(&variable))]
    }

    /// Something that the item must drop, and a panic while it has it.
    fn owner(&mut self) -> Vec<Code> {
        let shared = self
            .scope
            .captures
            .iter()
            .find_map(|capture| match capture {
                Capture::Value(place, ty) if ty.is_held_by(&ARC) => {
                    Some((place.clone(), ty.clone()))
                }
                _ => None,
            });
        let (name, integer) = (self.name("v"), self.integer());
        let (form, place, ty) = match (shared, self.below(3)) {
            (Some((arc, ty)), 0) => (format!("vec![Arc::clone(&{arc}); 1 + $i % 2]"), "[0]", ty),
            (Some((arc, ty)), _) => (format!("Arc::clone(&{arc})"), "", ty),
            (None, _) => {
                let form = "Vec::from_iter((0..1 + $u % 5).map(|at| $x ^ at as $T))";
                (
                    form.into(),
                    "[..]",
                    Type::Slice(Type::Integer(integer).into()),
                )
            }
        };
        let declaration = self.node(Role::Declaration(name.clone()), |this| {
            this.fill(&format!("let {name} = {form};\n"), Holes::new(integer, 0))
        });
        self.declare(&(name + place), ty, false);
        let panic = self.pick(PANICS);
        vec![declaration, self.control(panic, 0)]
    }
}
