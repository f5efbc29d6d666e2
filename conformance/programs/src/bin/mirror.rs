//! `mirror FROM TO`: replaces a folder by a copy of another, and lists what it has copied. `mirror - -` is `cat`.

use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> io::Result<()> {
    let paths: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [from, to] = &paths[..] else {
        return Err(io::Error::other("usage: mirror FROM TO"));
    };
    if from == Path::new("-") {
        let mut buffer = [0; 1 << 20];
        while let count @ 1.. = io::stdin().read(&mut buffer)? {
            io::stdout().write_all(&buffer[..count])?;
        }
        return Ok(());
    }
    let draft = to.with_extension("draft");
    copy(from, &draft)?;
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::rename(draft, to)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_symlink() {
        println!(
            "{from:?} -> {:?}",
            from.canonicalize()?.strip_prefix(env::current_dir()?)
        );
        symlink(from.read_link()?, to)
    } else if metadata.is_file() {
        println!(
            "{from:?} {} {:o}",
            fs::copy(from, to)?,
            metadata.permissions().mode()
        );
        let copy = fs::File::open(to)?;
        copy.set_modified(metadata.modified()?)?;
        assert_eq!(copy.metadata()?.modified()?, metadata.modified()?);
        Ok(())
    } else {
        fs::create_dir(to)?;
        let names = from.read_dir()?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        names
            .iter()
            .try_for_each(|name| copy(&from.join(name), &to.join(name)))
    }
}
