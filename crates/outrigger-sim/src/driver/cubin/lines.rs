//! Puts the source lines back into a cubin's PTX, where `ptxas` has left an empty line for each `.loc`.
//!
//! One table gives the line of PTX for an address in the machine code, and another the line of source. What lies
//! between two empty lines had one `.loc`. If none of it became machine code, it stays without.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::Path;

use super::dwarf::{self, File, Row};
use super::{PTX, Section, field};

const MOST_CALLERS: usize = 32;
const LONGEST_PATH: usize = 4096;

/// A line of source, and then those at which it was inlined.
type Chain<'a> = Vec<(File<'a>, u32)>;

/// By the name of a section of PTX and a line in it: the source of each instruction that came from there.
pub type Origins<'a> = HashMap<(&'a [u8], usize), Vec<Chain<'a>>>;

/// The rows of a table, by the symbol and the addend of their function.
fn table<'a>(sections: &[Section<'a>], name: &str) -> Option<BTreeMap<[usize; 2], Vec<Row<'a>>>> {
    let find = |prefix: &str| {
        let name = format!("{prefix}{name}");
        let section = sections.iter().find(|each| each.name == name.as_bytes());
        section.and_then(|section| section.bytes)
    };
    let (bytes, mut functions) = (find("")?, HashMap::new());
    for (prefix, size) in [(".rel", 16), (".rela", 24)] {
        for entry in find(prefix).unwrap_or_default().chunks_exact(size) {
            let place = field(entry, 0, 8)?;
            let addend = field(entry, 16, 8).or(field(bytes, place, 8))?;
            functions.insert(place, [field(entry, 12, 4)?, addend]);
        }
    }
    let sequences = dwarf::sequences(bytes)?.into_iter();
    Some(BTreeMap::from_iter(sequences.filter_map(|sequence| {
        Some((*functions.get(&sequence.place)?, sequence.rows))
    })))
}

pub fn origins<'a>(sections: &[Section<'a>]) -> Option<Origins<'a>> {
    let (sources, mut origins) = (table(sections, ".debug_line")?, Origins::new());
    for (function, rows) in table(sections, ".nv_debug_line_sass")? {
        let sources = sources.get(&function).map_or(&[][..], Vec::as_slice);
        for row in rows {
            let after = sources.partition_point(|source| source.address <= row.address);
            let chain = std::iter::successors(after.checked_sub(1), |&index| sources[index].caller)
                .take(MOST_CALLERS)
                .filter_map(|index| Some((sources[index].file?, sources[index].line)));
            let section = row.file.map_or(PTX, |[_, name]| name);
            let key = (section, row.line as usize);
            origins.entry(key).or_default().push(chain.collect());
        }
    }
    Some(origins)
}

/// The numbers that a module's files have been given.
#[derive(Default)]
struct Files<'a>(BTreeMap<File<'a>, usize>);

impl<'a> Files<'a> {
    fn locations(&mut self, chain: &Chain<'a>) -> String {
        let (mut text, mut caller) = (String::new(), String::new());
        for &(file, line) in chain.iter().rev() {
            let next = self.0.len() + 1;
            let point = format!("{} {line} 0", self.0.entry(file).or_insert(next));
            let _ = write!(text, ".loc {point}{caller} ");
            caller = format!(", function_name f, inlined_at {point}");
        }
        text
    }

    fn declarations(&self) -> String {
        let usable = self.0.iter();
        let usable = usable.filter(|([folder, name], _)| folder.len() + name.len() < LONGEST_PATH);
        String::from_iter(usable.map(|(file, number)| {
            let [folder, name] = file.map(String::from_utf8_lossy);
            let path = Path::new(&*folder).join(&*name).display().to_string();
            let path = path.replace(|c: char| c == '"' || c == '\\' || c.is_control(), "?");
            format!(".file {number} \"{path}\" ")
        }))
    }
}

/// A section of PTX as text, with its lines numbered as they were.
pub fn restore<'a>(name: &'a [u8], bytes: &[u8], origins: &Origins<'a>) -> Vec<u8> {
    let lines = Vec::from_iter((1..).zip(bytes.split(|&byte| byte == 0)));
    let (mut text, mut files) = (Vec::new(), Files::default());
    let (mut depth, mut has_location, mut is_between_statements) = (0, false, true);
    for run in lines.split_inclusive(|(_, line)| line.is_empty()) {
        let mut votes = BTreeMap::<_, usize>::new();
        let chains = run
            .iter()
            .filter_map(|&(number, _)| origins.get(&(name, number)));
        chains
            .flatten()
            .for_each(|chain| *votes.entry(chain).or_default() += 1);
        // `ptxas` merges instructions of different lines, and then the tables may disagree.
        let chain = votes.into_iter().max_by_key(|&(_, votes)| votes);
        let mut pending = Some(
            chain
                .map(|(chain, _)| chain)
                .filter(|chain| !chain.is_empty()),
        );
        for (_, line) in run {
            let is_instruction = matches!(line.first(), Some(b'a'..=b'z' | b'@'));
            if depth > 0 && is_between_statements && is_instruction {
                match pending.take() {
                    Some(Some(chain)) => {
                        text.extend(files.locations(chain).bytes());
                        has_location = true;
                    }
                    Some(None) if has_location => text.extend(b".loc 0 0 0 "),
                    _ => {}
                }
            }
            let count = |brace| line.iter().filter(|&&byte| byte == brace).count() as isize;
            depth += count(b'{') - count(b'}');
            has_location &= depth > 0;
            if let Some(last) = line.trim_ascii_end().last() {
                is_between_statements = b";{}:".contains(last);
            }
            text.extend(*line);
            text.push(b'\n');
        }
    }
    text.pop();
    text.extend(files.declarations().bytes());
    text.push(b'\n');
    text
}
