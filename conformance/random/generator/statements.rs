//! Statements. Their forms have the holes of [expressions](crate::expressions), and more: `$v` is a variable and `$a`
//! an array, both of type `$T`; `$w` declares a variable for the next block; `$B` is a block; `$L` is a new label,
//! and `$l` one that is in scope.

use crate::writer::{Integer, Writer};

const DEEPEST: usize = 3;

const SIMPLE: &[&str] = &[
    "$v = $x;",
    "$v ^= $x;",
    "$v = $v.wrapping_add($x);",
    "sum = mix(sum, $y);",
];

const ON_ARRAYS: &[&str] = &[
    "{ let (at, new) = ($i % $a.len(), $x); $a[at] = new; }",
    "{ let (at, new) = ($i % $a.len(), $x); $a[at] ^= new; }",
    "{ let (at, last) = ($i % $a.len(), $a.len() - 1); $a.swap(at, last); }",
    "{ let at = $i % $a.len(); $a[at..].reverse(); }",
    "{ let (at, new) = ($i % $a.len(), $x); $a[..at].fill(new); }",
    "{ let (at, length) = ($i % 3, $i % ($a.len() - 1)); $a.copy_within(1..1 + length, at); }",
    "{ let (first, at, new, mut spare) = ($c, $i % $a.len(), $x, $x); *(if first { &mut $a[at] } else { &mut spare }) = new; sum = mix(sum, spare); }",
    "for (at, item) in $a.iter_mut().enumerate() { *item = item.wrapping_add(at as $T) ^ $k; }",
];

const NESTED: &[&str] = &[
    "if $c $B",
    "if $c $B else $B",
    "match $u % 5 { 0 => $B 1 | 3 => $B _ => {} }",
    "if let Some($w) = $x.checked_sub($x) $B",
    "match pick(shapes, $i) { Shape::Byte(x) => { let $w = x as $T; $B } Shape::Wide { size, tag } if tag => { let $w = size as $T; $B } _ => {} }",
    "match Shape::new($u, $x as u64) { Shape::Empty => $B Shape::Pair(x, y) => { let $w = x as $T ^ y as $T; $B } other => sum ^= other.measure(), }",
];

/// Each ends after a few rounds.
const LOOPS: &[&str] = &[
    "{ let end = $u % 7; $L: for round in 0..end { let $w = round as $T; $B } }",
    "{ let end = $u % 9; $L: for round in (1..=end).rev().step_by(2) { let $w = round as $T; $B } }",
    "{ let mut rest = $u % 600; $L: while rest != 0 { rest /= 3; let $w = rest as $T; $B } }",
    "{ let row = &rows[$i % rows.len()]; $L: for &item in row { let $w = item as $T; $B } }",
    "{ let start = $i % 200; $L: for pair in bytes[start..start + 7].chunks(2) { let $w = pair[pair.len() - 1] as $T; $B } }",
    // Jump threading makes this one irreducible.
    "{ let (mut state, mut fuel) = ($c, 5); $L: while fuel != 0 { fuel -= 1; if state { state = false; $B } else { state = true; $B } } }",
];

const JUMPS: &[&str] = &[
    "if $c { break $l; }",
    "if $c { continue $l; }",
    "if $c { $v = $x; break $l; }",
];

const EXITS: &[&str] = &[
    "if $c && $c { return mix(sum, $x); }",
    "if $c && $c { return mix(sum, $x); }",
    "assert!($u % 61 != 7, \"item {} has {}\", i, $x as i32);",
];

/// An expression of a type that implements `Fn(usize) -> u64`.
pub fn closure(seed: u64) -> String {
    let writer = &mut Writer::new(seed);
    let mut text = String::from("|i: usize| -> u64 {\nlet mut sum = 0u64;\n");
    for _ in 0..3 {
        let (name, ty, offset) = (writer.name("v"), writer.integer(), writer.below(64));
        text += &format!("let mut {name} = spread(longs[(i + {offset}) % 256]) as {ty};\n");
        writer.scope.numbers.push((name, ty));
    }
    text += &writer.statements(5, 0);
    text + &writer.summary(0, 0) + "sum\n}"
}

impl Writer {
    fn statements(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    /// Makes the result depend on the variables and the arrays from these on.
    fn summary(&self, numbers: usize, arrays: usize) -> String {
        let numbers = self.scope.numbers[numbers..]
            .iter()
            .map(|(name, _)| format!("sum = mix(sum, {name});\n"));
        let arrays = self.scope.arrays[arrays..]
            .iter()
            .map(|(name, _)| format!("sum = {name}.into_iter().fold(sum, mix);\n"));
        numbers.chain(arrays).collect()
    }

    fn block(&mut self, declared: Option<(String, Integer)>, depth: usize) -> String {
        let (outer, count) = (self.scope.clone(), 1 + self.below(2));
        self.scope.numbers.extend(declared);
        let text = self.statements(count, depth + 1)
            + &self.summary(outer.numbers.len(), outer.arrays.len());
        self.scope = outer;
        format!("{{\n{text}}}")
    }

    fn statement(&mut self, depth: usize) -> String {
        let (outer, (variable, mut ty)) =
            (self.scope.clone(), self.pick(&self.scope.numbers.clone()));
        let mut array = String::new();
        let forms = match self.below(20 + 4 * depth) {
            0..=3 if depth < DEEPEST => LOOPS,
            4..=7 if depth < DEEPEST => NESTED,
            8..=10 => return self.declaration(),
            11..=14 if !outer.arrays.is_empty() => {
                (array, ty) = self.pick(&outer.arrays);
                ON_ARRAYS
            }
            15 => EXITS,
            20..=24 if !outer.labels.is_empty() => JUMPS,
            _ => SIMPLE,
        };
        let mut declared = None;
        let text = self.fill(forms, |this, hole| match hole {
            'v' => variable.clone(),
            'a' => array.clone(),
            'l' => this.pick(&outer.labels),
            'L' => {
                let label = this.name("'l");
                this.scope.labels.push(label.clone());
                label
            }
            'w' => format!("mut {}", declared.insert(this.name("v"))),
            'B' => this.block(declared.take().map(|name| (name, ty)), depth),
            _ => this.hole(hole, ty, if forms == SIMPLE { 2 } else { 1 }),
        });
        self.scope = outer;
        text
    }

    fn declaration(&mut self) -> String {
        let ty = self.integer();
        if self.below(2) == 0 {
            let (name, value) = (self.name("v"), self.number(ty, 2));
            self.scope.numbers.push((name.clone(), ty));
            return format!("let mut {name} = {value};");
        }
        let (name, length, first) = (self.name("a"), 3 + self.below(7), self.number(ty, 1));
        self.scope.arrays.push((name.clone(), ty));
        format!(
            "let first = {first}; let mut {name}: [{ty}; {length}] = std::array::from_fn(|at| first.rotate_left(at as u32 * 3) ^ at as {ty});"
        )
    }
}
