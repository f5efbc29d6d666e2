//! The report as text: the host, each image with its kernels, then totals by architecture.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::report::{ImageRow, Report};
use crate::commands::escape::for_terminal;
use crate::commands::selection::Selection;

/// One odd name should not push every other row off the screen.
const MAX_COLUMN: usize = 32;

pub fn write(out: &mut impl Write, report: &Report, selection: &Selection) -> io::Result<()> {
    write_host(out, report)?;
    if !report.images.is_empty() {
        let columns = Columns::new(
            ["#", "KIND", "ARCH", "SIZE", "STORED", "WHERE"],
            [0, 3, 4],
            report.images.iter().map(image_cells),
        );
        let demangled = report.demangled();
        columns.write_heading(out)?;
        for (image, row) in report.images.iter().zip(&columns.rows) {
            columns.write_row(out, row)?;
            for kernel in &image.kernels {
                let name = demangled.get(kernel.name.as_str()).unwrap_or(&kernel.name);
                write!(
                    out,
                    "{:1$}{2}",
                    "",
                    columns.widths[0] + 4,
                    for_terminal(name)
                )?;
                let facts = [
                    (kernel.registers, "registers"),
                    (kernel.shared_bytes.filter(|&bytes| bytes > 0), "B shared"),
                ];
                let facts: Vec<_> = facts
                    .into_iter()
                    .filter_map(|(count, unit)| Some(format!("{} {unit}", count?)))
                    .collect();
                match facts.is_empty() {
                    true => writeln!(out)?,
                    false => writeln!(out, "  [{}]", facts.join(", "))?,
                }
            }
        }
        writeln!(out)?;
    }
    write_sums(out, report, selection)
}

pub fn write_totals(
    out: &mut impl Write,
    report: &Report,
    selection: &Selection,
) -> io::Result<()> {
    write_host(out, report)?;
    write_sums(out, report, selection)
}

fn write_host(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let Some(host) = &report.host else {
        return Ok(());
    };
    let arch = host
        .arch
        .map(|arch| format!(" for {}", for_terminal(arch)))
        .unwrap_or_default();
    writeln!(out, "Host: {}{arch}, {}\n", host.kind, size(host.size))
}

fn image_cells(image: &ImageRow) -> [String; 6] {
    let mut place = image.path.join(" > ");
    place += &format!(
        "{}{:#x}",
        if place.is_empty() { "" } else { " at " },
        image.offset
    );
    for remark in image
        .compression
        .into_iter()
        .chain(image.damaged.then_some("DAMAGED"))
    {
        place += &format!(", {remark}");
    }
    [
        image.number.to_string(),
        image.kind.into(),
        image.arch.unwrap_or("-").into(),
        size(image.size),
        size(image.stored_size),
        place,
    ]
}

fn write_sums(out: &mut impl Write, report: &Report, selection: &Selection) -> io::Result<()> {
    let images = &report.images;
    if images.is_empty() {
        return match (report.unfiltered, &selection.runs_on) {
            (0, _) if !report.errors.is_empty() => writeln!(out, "No device code could be read."),
            (0, _) if selection.scan => writeln!(out, "No device code."),
            (0, _) => writeln!(
                out,
                "No device code. `--scan` also searches the file's ordinary data."
            ),
            (count, Some(card)) => writeln!(
                out,
                "None of the selected images runs on {card}; the file has {count}."
            ),
            (count, None) => writeln!(out, "No image matches; the file has {count}."),
        };
    }
    let mut groups = BTreeMap::<_, Vec<&ImageRow>>::new();
    for image in images {
        let arch = image.arch.unwrap_or("-");
        groups
            .entry((natural_order(arch), arch, image.kind))
            .or_default()
            .push(image);
    }
    let stored: usize = images.iter().map(|image| image.stored_size).sum();
    let cells = |arch: &str, kind: &str, group: &[&ImageRow]| {
        let part: usize = group.iter().map(|image| image.stored_size).sum();
        let share = format!("{:.0}%", 100.0 * part as f64 / stored.max(1) as f64);
        [
            arch.into(),
            kind.into(),
            group.len().to_string(),
            size(group.iter().map(|image| image.size).sum()),
            size(part),
            share,
        ]
    };
    let total = (groups.len() > 1).then(|| cells("total", "", &images.iter().collect::<Vec<_>>()));
    let rows = groups
        .iter()
        .map(|(&(_, arch, kind), group)| cells(arch, kind, group))
        .chain(total);
    let columns = Columns::new(
        ["ARCH", "KIND", "IMAGES", "SIZE", "STORED", "SHARE"],
        [2, 3, 4, 5],
        rows,
    );
    columns.write_heading(out)?;
    columns
        .rows
        .iter()
        .try_for_each(|row| columns.write_row(out, row))?;

    if let Some(card) = &selection.runs_on {
        let native = images
            .iter()
            .filter(|image| matches!(image.kind, "cubin" | "hsaco"))
            .count();
        let (compiled, count) = (images.len() - native, report.unfiltered);
        writeln!(
            out,
            "\nOf {count} images, {card} runs {native} as machine code, and its driver can compile {compiled}."
        )?;
    }
    Ok(())
}

/// Puts `sm_90` before `sm_100`, and `gfx90a` before `gfx1100`.
fn natural_order(arch: &str) -> (&str, usize) {
    let (vendor, rest) = arch.split_at(
        arch.find(|c: char| c.is_ascii_digit())
            .unwrap_or(arch.len()),
    );
    let radix = if vendor == "gfx" { 16 } else { 10 };
    (
        vendor,
        rest.chars().take_while(|c| c.is_digit(radix)).count(),
    )
}

fn size(bytes: usize) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|&(unit, _)| bytes >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}

struct Columns<const N: usize> {
    heading: [String; N],
    rows: Vec<[String; N]>,
    widths: [usize; N],
    numeric: Vec<usize>,
}

impl<const N: usize> Columns<N> {
    fn new(
        heading: [&str; N],
        numeric: impl Into<Vec<usize>>,
        rows: impl Iterator<Item = [String; N]>,
    ) -> Self {
        let heading = heading.map(str::to_owned);
        let rows: Vec<_> = rows
            .map(|row| row.map(|cell| for_terminal(&cell).into_owned()))
            .collect();
        let widths = std::array::from_fn(|column| {
            let cells = rows
                .iter()
                .chain([&heading])
                .map(|row| row[column].chars().count());
            cells.max().unwrap_or(0).min(MAX_COLUMN)
        });
        Self {
            heading,
            rows,
            widths,
            numeric: numeric.into(),
        }
    }

    fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_row(out, &self.heading)
    }

    fn write_row(&self, out: &mut impl Write, row: &[String; N]) -> io::Result<()> {
        let cells =
            row.iter()
                .zip(self.widths)
                .enumerate()
                .map(
                    |(column, (cell, width))| match self.numeric.contains(&column) {
                        true => format!("{cell:>width$}"),
                        false => format!("{cell:width$}"),
                    },
                );
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())
    }
}
