//! Annotates assembly text: PTX, GNU assembly, and what nvdisasm, ocloc and llvm-objdump print.

use std::collections::HashMap;

use outrigger_abi::PTX_FRAMES;

use super::{
    Builder, Class, Extent, Frame, Listing, NOWHERE, Origin, Syntax, leading_number, quoted,
};

pub fn annotate(text: &str, extent: &Extent) -> Listing {
    let mut scanner = Scanner {
        out: Builder::new(Syntax::Assembly, extent),
        files: HashMap::new(),
        places: HashMap::new(),
        origin: NOWHERE,
        marks: Vec::new(),
        section: Section::Code,
        depth: 0,
        in_signature: false,
        is_ptx: false,
    };
    // PTX names its files at the end.
    let mut symbols = Vec::new();
    for line in text.lines().map(str::trim) {
        scanner.declare(line);
        symbols.extend(label(line));
        if scanner.is_ptx && starts_function(line) {
            symbols.push(ptx_name(line));
        }
    }
    scanner.out.learn_symbols(symbols);
    let mut lines = text.lines();
    while let Some(line) = lines.next().filter(|_| !scanner.out.is_full()) {
        scanner.line(line, &lines);
    }
    scanner.out.finish()
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Code,
    Data,
    Debug,
    /// AMD's YAML.
    Metadata,
}

struct Scanner<'a> {
    out: Builder<'a>,
    /// By the number that `.file` gave.
    files: HashMap<u32, u32>,
    /// The latest origin of each file, line and column, which is what PTX's `inlined_at` refers to.
    places: HashMap<[u32; 3], Origin>,
    origin: Origin,
    /// The frames that nvdisasm has named since the last instruction.
    marks: Vec<Frame>,
    section: Section,
    /// Of PTX's braces.
    depth: usize,
    in_signature: bool,
    is_ptx: bool,
}

impl Scanner<'_> {
    fn declare(&mut self, line: &str) -> Option<()> {
        let (word, rest) = first_word(line);
        self.is_ptx |= word == ".version" && leading_number(rest).is_some();
        let number = leading_number(rest).filter(|_| word == ".file" || word == ".cv_file")?;
        let (first, rest) = quoted(rest, 8)?;
        let file = match quoted(rest, 8)
            .filter(|_| word == ".file" && rest.trim_start().starts_with('"'))
        {
            Some((name, _)) => self.out.file(&first, &name),
            None => self.out.file("", &first),
        };
        self.files.insert(number, file);
        Some(())
    }

    fn line(&mut self, line: &str, following: &std::str::Lines) {
        let text = line.trim();
        let class = self.classify(text, following);
        let origin = if class == Class::Instruction {
            self.origin
        } else {
            NOWHERE
        };
        self.out.push(class, line.trim_end(), origin);
        if self.is_ptx && text.starts_with('}') && self.depth == 0 {
            self.section = Section::Code;
            self.out.end_function();
        } else if text.starts_with(".Lfunc_end") || text == ".cfi_endproc" {
            self.out.end_function();
        }
    }

    fn classify(&mut self, text: &str, following: &std::str::Lines) -> Class {
        let (word, rest) = first_word(text);
        match word {
            ".section"
            | ".text"
            | ".data"
            | ".bss"
            | ".amdgpu_metadata"
            | ".end_amdgpu_metadata" => {
                self.section = section(word, rest);
            }
            ".loc" => self.origin = self.locate(rest).unwrap_or(NOWHERE),
            ".cv_loc" => self.origin = self.locate(first_word(rest).1).unwrap_or(NOWHERE),
            _ => {}
        }
        if text.is_empty() {
            return if self.section == Section::Debug {
                Class::Debug
            } else {
                Class::Blank
            };
        }
        match self.section {
            Section::Debug => return Class::Debug,
            Section::Metadata => return Class::Directive,
            _ => {}
        }
        if let Some(mark) = text.strip_prefix("//## File ") {
            self.mark(mark);
            return Class::Debug;
        }
        if let Some((file, line)) = objdump_mark(text) {
            let frame = (self.out.file("", file), line);
            self.origin = self.out.origin(&[frame]);
            return Class::Debug;
        }
        // nvdisasm starts each instruction with its address in a comment.
        if ["//", "#", ";"].iter().any(|start| text.starts_with(start))
            || (text.starts_with("/*") && text.find("*/") == Some(text.len() - 2))
        {
            return if text.contains("DEBUG_VALUE") {
                Class::Debug
            } else {
                Class::Comment
            };
        }
        if let Some(class) = self
            .is_ptx
            .then(|| self.ptx_structure(text, following))
            .flatten()
        {
            return class;
        }
        if let Some(label) = label(text) {
            return self.label(label);
        }
        if word.starts_with('.') {
            let is_debug = matches!(word, ".loc" | ".file")
                || word.starts_with(".cfi_")
                || word.starts_with(".cv_");
            return if is_debug {
                Class::Debug
            } else {
                Class::Directive
            };
        }
        if (self.is_ptx && self.depth == 0)
            || word == "Disassembly"
            || rest.starts_with("file format ")
        {
            return Class::Directive;
        }
        self.marks.clear();
        Class::Instruction
    }

    fn label(&mut self, name: &str) -> Class {
        let bare = name.trim_start_matches(['.', '$', 'L', '_']);
        let is_numbered = |start: &str| {
            name.strip_prefix(start)
                .is_some_and(|rest| leading_number(rest).is_some())
        };
        let is_local = self.is_ptx
            || name.starts_with(['.', '$'])
            || ["", "L", "LBB", "Ltmp", "ltmp", "Lfunc_begin", "Lfunc_end"]
                .into_iter()
                .any(is_numbered);
        if is_local
            && ["tmp", "func_begin", "func_end"]
                .iter()
                .any(|start| bare.starts_with(start))
        {
            return Class::Debug;
        }
        if self.section == Section::Data || name.starts_with(".text.") {
            return Class::Directive;
        }
        if !is_local {
            self.begin_function(name);
        }
        Class::Label
    }

    fn begin_function(&mut self, symbol: &str) {
        self.out.begin_function(symbol);
        self.origin = NOWHERE;
    }

    /// The class of a function's signature or brace.
    fn ptx_structure(&mut self, text: &str, following: &std::str::Lines) -> Option<Class> {
        let code = without_comment(text);
        if self.depth == 0 && starts_function(code) {
            let (mut signature, mut end) = (
                code.to_owned(),
                code.chars().find(|letter| "{;".contains(*letter)),
            );
            for line in following.clone().take_while(|line| !starts_function(line)) {
                if end.is_some() {
                    break;
                }
                let code = without_comment(line);
                end = code.chars().find(|letter| "{;".contains(*letter));
                signature.extend([" ", code]);
            }
            self.in_signature = end == Some('{');
            if self.in_signature {
                self.begin_function(ptx_name(&signature));
            }
        }
        let was_signature = self.in_signature;
        if self.in_signature || self.depth > 0 {
            self.depth =
                (self.depth + code.matches('{').count()).saturating_sub(code.matches('}').count());
            self.in_signature &= !code.contains('{');
        }
        (was_signature || matches!(code.trim_end(), "{" | "}")).then_some(Class::Label)
    }

    /// `FILE LINE COLUMN`, perhaps followed by PTX's `inlined_at FILE LINE COLUMN` or by our own list of frames.
    fn locate(&mut self, operands: &str) -> Option<Origin> {
        if let Some(listed) = listed_frames(operands) {
            let known = listed.filter_map(|(file, line)| Some((*self.files.get(&file)?, line)));
            let frames = Vec::from_iter(known);
            return Some(self.out.origin(&frames));
        }
        let place = |text: &str| {
            let mut numbers = text.split_whitespace().map(leading_number);
            Some([
                numbers.next()??,
                numbers.next()??,
                numbers.next().flatten().unwrap_or(0),
            ])
        };
        let here = place(operands)?;
        let mut frames = vec![(*self.files.get(&here[0])?, here[1])];
        if let Some(caller) = operands
            .split_once("inlined_at")
            .and_then(|(_, caller)| place(caller))
        {
            match self.places.get(&caller) {
                Some(&origin) => frames.extend(self.out.frames(origin)),
                None => frames.extend(self.files.get(&caller[0]).map(|&file| (file, caller[1]))),
            }
        }
        let origin = self.out.origin(&frames);
        self.places.insert(here, origin);
        Some(origin)
    }

    /// `"FILE", line N`, perhaps followed by `inlined at "FILE", line N`.
    fn mark(&mut self, mut text: &str) {
        while let Some((name, rest)) = quoted(text, 8) {
            let frame = (
                self.out.file("", &name),
                rest.strip_prefix(", line ")
                    .and_then(leading_number)
                    .unwrap_or(0),
            );
            if self.marks.last() != Some(&frame) && self.marks.len() < super::MAX_FRAMES {
                self.marks.push(frame);
            }
            text = rest;
        }
        self.origin = self.out.origin(&self.marks);
    }
}

/// The numbers of the files, and the lines, that follow a `.loc` in Outrigger's own PTX.
pub fn listed_frames(loc: &str) -> Option<impl Iterator<Item = (u32, u32)>> {
    let words = loc
        .split_once(PTX_FRAMES)?
        .1
        .split(' ')
        .take(super::MAX_FRAMES);
    Some(words.filter_map(|word| {
        let (file, line) = word.split_once(':')?;
        Some((leading_number(file)?, leading_number(line)?))
    }))
}

fn starts_function(ptx: &str) -> bool {
    without_comment(ptx)
        .split_whitespace()
        .take(3)
        .any(|word| word == ".entry" || word == ".func")
}

fn without_comment(ptx: &str) -> &str {
    ptx.split("//").next().unwrap_or(ptx)
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t'])
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn section(directive: &str, operands: &str) -> Section {
    let name = operands.trim_start_matches('"');
    match directive {
        ".text" => Section::Code,
        ".amdgpu_metadata" => Section::Metadata,
        ".section"
            if [".debug", ".nv_debug", "__DWARF"]
                .iter()
                .any(|start| name.starts_with(start)) =>
        {
            Section::Debug
        }
        ".section"
            if [".text", ".ltext", "__TEXT,__text"]
                .iter()
                .any(|start| name.starts_with(start))
                || name.contains("\"ax") =>
        {
            Section::Code
        }
        _ => Section::Data,
    }
}

/// The name in `name:`, alone on its line but for a comment, or in llvm-objdump's `0000 <name>:`.
fn label(text: &str) -> Option<&str> {
    let (word, rest) = first_word(text);
    if let Some(name) = rest
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix(">:"))
    {
        return Some(name);
    }
    let name = word.strip_suffix(':')?.trim_matches('"');
    (rest.is_empty() || rest.starts_with(['#', ';']) || rest.starts_with("//")).then_some(name)
}

/// llvm-objdump's `; FILE:LINE`.
fn objdump_mark(text: &str) -> Option<(&str, u32)> {
    let (file, line) = text.strip_prefix("; ")?.rsplit_once(':')?;
    Some((file, line.parse().ok()?)).filter(|_| file.contains(['/', '\\']) && !file.contains(':'))
}

/// The name in `.entry name(..)` or `.func (result) name(..)`.
fn ptx_name(signature: &str) -> &str {
    let rest = signature
        .split_once(".entry")
        .or(signature.split_once(".func"))
        .map_or("", |(_, rest)| rest.trim_start());
    let rest = if rest.starts_with('(') {
        rest.split_once(')')
            .map_or("", |(_, rest)| rest.trim_start())
    } else {
        rest
    };
    rest.split(|letter: char| letter.is_whitespace() || "({".contains(letter))
        .next()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line of `sketch` is the expected class and frames, and after `|` the input.
    fn check(sketch: &str, functions: &[(&str, usize, usize)]) {
        let sketch: Vec<_> = sketch
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let text: Vec<_> = sketch
            .iter()
            .map(|line| line.split_once('|').unwrap().1)
            .collect();
        let listing = annotate(
            &text.join("\r\n"),
            &Extent {
                only: None,
                max_lines: 100,
            },
        );
        assert_eq!(listing.sketch(), sketch);
        let found: Vec<_> = listing
            .functions
            .iter()
            .map(|it| (it.name.as_str(), it.start, it.end))
            .collect();
        assert_eq!(found, functions);
    }

    #[test]
    fn ptx_with_inlining_and_late_files() {
        check(
            r#"
            d | .version 8.0
            d | .extern .func (.param .b32 r) outside(
            d | .param .b32 a
            d | );
            l | .func (.param .b32 r) _Z1fv(
            l | .param .b32 a
            l | )
            l | {
            d | .reg .b32 %r<2>;
            g | .loc 1 4 2
            g | .loc 1 2 7, function_name $L__info_string0, inlined_at 1 4 2
            g | .loc 2 9 1, function_name $L__info_string1, inlined_at 1 2 7
            i b é.h:9 a.cu:2 a.cu:4 | ld.v2.b32 {%r0, %r1}, [a];
            g | .loc 1 4 2 // frames 2:7 1:4 9:9 1:1
            i b é.h:7 a.cu:4 a.cu:1 | trap;
            l | $L__BB0_1:
            g | .loc 1 0 0
            i | ret;
            l | }
            g | .section .debug_str
            g | {
            g | .b8 95
            g | }
            g | .file 1 "a.cu"
            g | .file 2 "b \303\251.h"
            d | .global .u32 x;
            "#,
            &[("f()", 4, 19)],
        );
    }

    #[test]
    fn gnu_assembly() {
        check(
            r#"
            g | .file 1 "/src" "k.c" md5 0x12
            l | f: # @f
            g | .loc 1 3 1 prologue_end
            i /src/k.c:3 | movl $1, %eax
            g | .Ltmp0:
            g | .cfi_endproc
            d | .section .rodata,"a"
            d | table:
            d | .text
            l | g:
            i | ret
            "#,
            &[("f", 1, 6), ("g", 9, 11)],
        );
    }

    #[test]
    fn nvdisasm() {
        check(
            r#"
            l | k:
            g | //## File "k.cu", line 2 inlined at "k.cu", line 4
            g | //## File "k.cu", line 4
            i k.cu:2 k.cu:4 | /*0040*/ FMUL R4, R0, R0 ;
            g | //## File "k.cu", line 5
            i k.cu:5 | /*0080*/ EXIT ; /* 0x0 */
            "#,
            &[("k", 0, 6)],
        );
    }

    #[test]
    fn stops_at_the_limit_and_says_so() {
        let listing = annotate(
            "a\nb\x1b\nc\n",
            &Extent {
                only: None,
                max_lines: 2,
            },
        );
        assert_eq!(
            (listing.text.as_str(), listing.truncated),
            ("a\nb\\u{1b}\n", true)
        );
    }
}
