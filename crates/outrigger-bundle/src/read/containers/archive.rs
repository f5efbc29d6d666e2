//! Static libraries, ocloc's archives of several devices, and universal Mach-O files.

use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};

use super::scan;
use crate::bytes::Fields;
use crate::error::{Error, Result};
use crate::read::format::Format;
use crate::read::walk::{Label, Role, Span, Walker};

pub(in crate::read) fn visit(walker: &mut Walker, span: &Span, label: &Label) -> Result<()> {
    let had_host = walker.binary.host.is_some();
    let result = visit_members(walker, span, label);
    enclose_host(walker, span, "archive", had_host);
    result
}

fn visit_members(walker: &mut Walker, span: &Span, label: &Label) -> Result<()> {
    // Members that follow a damaged header can only be found by their contents.
    let salvage = |walker: &mut Walker, at: usize, error| {
        scan::visit(walker, &span.from(at), scan::ALL);
        Error::new(at, format_args!("the archive is damaged: {error}"))
    };
    let archive = ArchiveFile::parse(span.data).map_err(|error| salvage(walker, 8, error))?;
    if archive.is_thin() {
        return Err(Error::new(
            0,
            "a thin archive only names its members; list them with `ar t`, and inspect each",
        ));
    }
    let mut end = 8;
    for member in archive.members() {
        let member = member.map_err(|error| salvage(walker, end, error))?;
        let (offset, size) = member.file_range();
        let start = (offset as usize).min(span.data.len());
        if !walker.spend(&span.piece, member.name().len()) {
            break;
        }
        walker.inside(member.name(), |walker| {
            let range = Fields::new(span.data, start, "an archive's member")
                .range(0, size)
                .unwrap_or_else(|error| {
                    walker.report(span, error);
                    start..span.data.len()
                });
            end = range.end;
            let member = span.slice(range);
            if label.role != Role::Device {
                walker.visit(&member, &Label::of(Role::Member));
            } else if Format::of(member.data) != Format::Unknown {
                // The others are ocloc's padding.
                walker.visit(&member, label);
            }
        });
    }
    Ok(())
}

/// Where the archive at the start of `data` ends.
pub(super) fn extent(data: &[u8]) -> usize {
    let Ok(archive) = ArchiveFile::parse(data) else {
        return data.len();
    };
    let last = archive.members().map_while(|member| member.ok()).last();
    let (offset, size) = last.map_or((8, 0), |member| member.file_range());
    offset
        .saturating_add(size)
        .min(data.len() as u64)
        .next_multiple_of(2)
        .min(data.len() as u64) as usize
}

pub(in crate::read) fn visit_universal(
    walker: &mut Walker,
    span: &Span,
    label: &Label,
) -> Result<()> {
    fn slices<A: FatArch>(data: &[u8]) -> object::Result<Vec<(u64, u64)>> {
        Ok(MachOFatFile::<A>::parse(data)?
            .arches()
            .iter()
            .map(FatArch::file_range)
            .collect())
    }
    let slices = slices::<object::macho::FatArch32>(span.data)
        .or_else(|_| slices::<object::macho::FatArch64>(span.data));
    let slices = slices
        .map_err(|error| Error::new(0, format_args!("the universal binary is damaged: {error}")))?;
    let had_host = walker.binary.host.is_some();
    for (index, (offset, size)) in slices.into_iter().enumerate() {
        let range = Fields::new(span.data, offset as usize, "a slice of a universal binary")
            .range(0, size)?;
        walker.inside(format!("slice {index}").as_bytes(), |walker| {
            walker.visit(&span.slice(range), label)
        });
    }
    enclose_host(walker, span, "macho", had_host);
    Ok(())
}

/// If the host piece was found among the members, the whole of `span` takes its place.
fn enclose_host(walker: &mut Walker, span: &Span, kind: &'static str, had_host: bool) {
    if let Some(member) = walker.binary.host.take_if(|_| !had_host) {
        walker.host(span, kind, member.arch.filter(|_| kind == "archive"));
    }
}
