//! `outrigger extract`: writes the host piece and each device image of a file into a folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use outrigger_bundle::{Binary, Buffer, Piece};

use super::inspect::report::Report;
use super::selection::Selection;

/// Write each piece of a file into a folder, and print the JSON of `inspect` with their names
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger extract target/release/app pieces
  outrigger extract --kind ptx --kernel saxpy libblas.so pieces")]
pub struct Extract {
    #[command(flatten)]
    selection: Selection,
    /// Where to write; it is created if need be
    dir: PathBuf,
}

impl Extract {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let binary = self.selection.open()?;
        fs::create_dir_all(&self.dir)
            .with_context(|| format!("cannot create the folder {:?}", self.dir))?;
        let (host, report) = rayon::join(
            || self.save_host(&binary),
            || {
                Report::of_contents(&binary, &self.selection, &|number, image, bytes| {
                    let arch = image
                        .arch
                        .as_deref()
                        .map(|arch| format!(".{}", plain(arch)))
                        .unwrap_or_default();
                    self.save(&format!("{number}{arch}.{}", image.extension()), |file| {
                        file.write_all(bytes)
                    })
                    .map(Some)
                })
            },
        );
        let (host, mut report) = (host?, report?);
        if let Some(row) = &mut report.host {
            row.file = host;
        }
        for ((number, row), piece) in (1..).zip(&mut report.manifests).zip(&binary.manifests) {
            row.file = Some(self.save_piece(&format!("manifest.{number}.json"), piece)?);
        }
        report.finish(&self.selection, |out| report.write_json(out))
    }

    fn save_host(&self, binary: &Binary) -> anyhow::Result<Option<String>> {
        let save = |host: &outrigger_bundle::Host| {
            self.save_piece(&format!("host.{}", host.extension()), &host.piece)
        };
        binary.host.as_ref().map(save).transpose()
    }

    fn save_piece(&self, ending: &str, piece: &Piece) -> anyhow::Result<String> {
        if piece.is_whole_file() {
            // The operating system copies it, so a large library never passes through this process's memory.
            let mut source = File::open(&self.selection.file)
                .with_context(|| format!("cannot read {}", self.selection.shown_file()))?;
            return self.save(ending, |file| io::copy(&mut source, file).map(drop));
        }
        let mut buffer = Buffer::default();
        let bytes = piece.read(&mut buffer)?;
        self.save(ending, |file| file.write_all(bytes))
    }

    /// Writes a file named after the input, and returns that name.
    fn save(
        &self,
        ending: &str,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> anyhow::Result<String> {
        let input = self.selection.file.file_name().unwrap_or_default();
        let name = format!("{}.{ending}", plain(&input.to_string_lossy()));
        let path = self.dir.join(&name);
        replace(&path)
            .and_then(|mut file| write(&mut file))
            .with_context(|| format!("cannot write {path:?}"))?;
        Ok(name)
    }
}

/// Creates a new file. What had its name is unlinked, not written through, since it may be a link that leads elsewhere.
fn replace(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs::remove_file(path).and_then(|()| File::create_new(path))
        }
        created => created,
    }
}

/// Text that is safe as a part of a file's name on every system.
fn plain(text: &str) -> String {
    let is_plain =
        |character: char| character.is_alphanumeric() || matches!(character, '.' | '_' | '+' | '-');
    let text = text[..text.floor_char_boundary(100)].trim_start_matches(['.', '-']);
    text.chars()
        .map(|character| if is_plain(character) { character } else { '_' })
        .collect()
}
