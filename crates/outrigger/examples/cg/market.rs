//! Reads and writes real matrices in the Matrix Market format.

use std::fs;
use std::path::Path;

/// A matrix as its file lists it, but with both halves of a symmetric one.
pub struct Entries {
    pub rows: usize,
    pub columns: usize,
    /// Rows and columns count from 0. Values at the same place add up.
    pub values: Vec<(u32, u32, f64)>,
}

pub fn read(path: &Path) -> Result<Entries, String> {
    let bytes =
        fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    parse(&String::from_utf8_lossy(&bytes)).map_err(|why| format!("{}: {why}", path.display()))
}

pub fn write_vector(path: &Path, values: &[f64]) -> Result<(), String> {
    let lines: String = values.iter().map(|value| format!("{value:e}\n")).collect();
    fs::write(
        path,
        format!(
            "%%MatrixMarket matrix array real general\n{} 1\n{lines}",
            values.len()
        ),
    )
    .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn parse(text: &str) -> Result<Entries, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let mut lines = lines.filter(|(_, line)| !line.is_empty());
    let first = lines.next().unwrap_or_default().1;
    let banner = first.to_lowercase();
    let [
        "%%matrixmarket",
        "matrix",
        layout @ ("coordinate" | "array"),
        field,
        symmetry,
    ] = banner.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return Err(format!(
            "it starts with {:?}, and not like `%%MatrixMarket matrix coordinate real general`; \
             if it is compressed or in UTF-16, save it as plain text",
            String::from_iter(first.chars().take(60))
        ));
    };
    if !["real", "double", "integer"].contains(&field)
        || !["general", "symmetric"].contains(&symmetry)
    {
        return Err(format!(
            "the matrix is `{field} {symmetry}`, but must be real or integer, and general or symmetric"
        ));
    }
    let (is_sparse, is_symmetric) = (layout == "coordinate", symmetry == "symmetric");
    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));

    let (number, line) = lines.next().ok_or("it ends before its size")?;
    let sizes: Result<Vec<u64>, _> = line.split_whitespace().map(str::parse).collect();
    let (rows, columns, count) = match (sizes.as_deref(), is_sparse) {
        (Ok(&[rows, columns, ..]), _)
            if rows.max(columns) > u32::MAX.into() || (is_symmetric && rows != columns) =>
        {
            return Err(format!(
                "line {number}: a {symmetry} matrix cannot be {rows} x {columns}"
            ));
        }
        (Ok(&[rows, columns, count]), true) => (rows, columns, count),
        (Ok(&[rows, columns]), false) if is_symmetric => (rows, columns, rows * (rows + 1) / 2),
        (Ok(&[rows, columns]), false) => (rows, columns, rows * columns),
        (_, true) => {
            return Err(format!(
                "line {number}: expected the numbers of rows, columns and entries, not {line:?}"
            ));
        }
        (_, false) => {
            return Err(format!(
                "line {number}: expected the numbers of rows and columns, not {line:?}"
            ));
        }
    };

    // An array goes column by column, and a symmetric one starts each column at the diagonal.
    let mut places = (0..columns as u32).flat_map(|column| {
        (if is_symmetric { column } else { 0 }..rows as u32).map(move |row| (row, column))
    });
    let (mut values, mut found, mut halves) = (Vec::new(), 0, [false; 2]);
    for (number, line) in lines {
        found += 1;
        if found > count {
            return Err(format!(
                "line {number}: there are more entries than the {count} declared"
            ));
        }
        let entry = match (&line.split_whitespace().collect::<Vec<_>>()[..], is_sparse) {
            (&[row, column, value], true) => index(row, rows)
                .zip(index(column, columns))
                .zip(real(value)),
            (&[value], false) => places.next().zip(real(value)),
            _ => None,
        };
        let ((row, column), value) = entry.ok_or_else(|| match is_sparse {
            true => format!("line {number}: expected a row from 1 to {rows}, a column from 1 to {columns} and a finite number, not {line:?}"),
            false => format!("line {number}: expected one finite number, not {line:?}"),
        })?;
        values.push((row, column, value));
        if is_symmetric && row != column {
            values.push((column, row, value));
            halves[usize::from(row < column)] = true;
            if halves == [true; 2] {
                return Err(format!(
                    "line {number}: entries lie on both sides of the diagonal; list one half, or call the matrix `general`"
                ));
            }
        }
    }
    if found < count {
        return Err(format!("it ends after {found} of its {count} entries"));
    }
    Ok(Entries {
        rows: rows as usize,
        columns: columns as usize,
        values,
    })
}

fn index(text: &str, limit: u64) -> Option<u32> {
    text.parse::<u32>()
        .ok()?
        .checked_sub(1)
        .filter(|&index| u64::from(index) < limit)
}

/// Fortran writes an exponent with a D.
fn real(text: &str) -> Option<f64> {
    let value: f64 = text
        .parse()
        .or_else(|_| text.replace(['D', 'd'], "e").parse())
        .ok()?;
    value.is_finite().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BANNER: &str = "%%MatrixMarket matrix coordinate real symmetric\n";

    #[test]
    fn each_spelling_gives_the_same_matrix() {
        for text in [
            &format!("{BANNER}% a comment\n2 2 3\n1 1 4\n2 1 -1\n2 2 3\n"),
            "\u{feff}%%MATRIXMARKET Matrix Coordinate Integer General \r\n\r\n 2\t2 4\r\n1 1 4\r\n2 1 -1\r\n1 2 -1\r\n2 2 +3",
            "%%MatrixMarket matrix array real symmetric\n2 2\n0.4D+01\n-1.\n3e0\n",
            "%%MatrixMarket matrix array real general\r2 2\r4\r-1\r-1\r3\r",
        ] {
            assert_eq!(
                parse(text).unwrap().values,
                [(0, 0, 4.0), (1, 0, -1.0), (0, 1, -1.0), (1, 1, 3.0)]
            );
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_the_cause() {
        for (rest, cause) in [
            ("", "ends before its size"),
            ("2 3 1", "cannot be 2 x 3"),
            ("2 2 99999999999999\n1 1 1", "ends after 1 of"),
            ("2 2 1\n1 1 1\n2 2 1", "line 4: there are more"),
            ("2 2 1\n0 1 1", "line 3: expected a row from 1 to 2"),
            ("2 2 1\n1 1 1,5", "\"1 1 1,5\""),
            ("2 2 1\n1 1 nan", "finite"),
            ("2 2 2\n2 1 1\n1 2 1", "both sides"),
        ] {
            let error = parse(&format!("{BANNER}{rest}")).err().unwrap();
            assert!(error.contains(cause), "{error}");
        }
        assert!(
            parse(&BANNER.replace("real", "pattern"))
                .err()
                .unwrap()
                .contains("`pattern symmetric`")
        );
    }
}
