//! Tries the passes on panics whose messages are known, since no release of Rust promises how it passes them.

use std::path::Path;

use outrigger_abi::fault::{Faults, Format, Piece};
use outrigger_llvm::{Linkage, Module};

use super::Pass;
use super::panics::Messages;
use super::pipeline::{Subject, run_passes, up_to};
use crate::analysis::constant::Constant;
use crate::extract::{Importer, Layouts, Support};
use crate::ir::names;
use crate::program::Program;
use crate::report::{Error, Stop, Trace};

/// What this program's `std` allows. See [`outrigger_abi::specimens::OUTRIGGER_PANICS`].
pub fn messages<'c>(program: &Program<'c>, support: &Support<'c>) -> Result<Messages, Error> {
    let specimen = program.search(names::PANICS)?.ok_or(Error::Version)?;
    let fields = Constant::at(program.module_of(specimen), specimen).ok_or(Error::Version)?;
    let (function, line) = (fields.address(0).zip(fields.number(8, 4))).ok_or(Error::Version)?;

    let module = program.new_module("specimen")?;
    let mut importer = Importer::new(program, support, &module, false).for_loop();
    let item = importer.import(function)?;
    item.set_name(names::ITEM);
    item.set_linkage(Linkage::External);
    importer.finish()?;
    Ok(match faults(&module) {
        Ok(faults) if are_right(&faults, line) => Messages::Read,
        _ => Messages::Unread,
    })
}

fn faults(module: &Module) -> Result<Faults, Stop> {
    let subject = Subject {
        module,
        layouts: &Layouts::default(),
        fast_math: false,
        has_cpu_flags: false,
        messages: Messages::Read,
        workspace: Path::new(""),
    };
    Ok(run_passes(up_to(Pass::Panics), &subject, &mut Trace::new(None, "")?)?.faults)
}

fn are_right(faults: &Faults, line: u64) -> bool {
    let text = |text: &str| Piece::Text(text.into());
    let wanted = [
        vec![text("plain")],
        vec![
            Piece::Value(Format::Signed),
            text(" is not "),
            Piece::Gap,
            text(" but "),
            Piece::Value(Format::Unsigned),
        ],
    ];
    let is_on = |line| {
        let part = format!("specimens.rs:{line}:");
        faults.locations.iter().any(|place| place.contains(&part))
    };
    wanted
        .iter()
        .all(|one| faults.messages.iter().any(|message| message.pieces == *one))
        && is_on(line + 1)
        && is_on(line + 2)
}
