//! Downloads a model's files once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

pub const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// The folder with a model's files, given its path or its name on the hub.
pub fn folder(model: &Path) -> Result<PathBuf> {
    if model.is_dir() {
        return Ok(model.into());
    }
    let is_word = |word: &str| {
        !word.starts_with('.')
            && !word.is_empty()
            && word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let name = model.to_string_lossy();
    ensure!(
        name.split_once('/')
            .is_some_and(|(owner, own)| is_word(owner) && is_word(own)),
        "`{name}` is neither a folder nor a name such as `HuggingFaceTB/SmolLM2-135M-Instruct`"
    );
    let cache =
        dirs::cache_dir().context("there is no folder for caches; give `--model` a folder")?;
    let folder = cache.join("outrigger-smollm").join(model);
    let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        let address = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        download(&address, &folder, file).with_context(|| {
            format!("cannot download {address}; try again, or give `--model` a folder")
        })?;
    }
    Ok(folder)
}

/// A file gets its name only when it is whole.
fn download(address: &str, folder: &Path, file: &str) -> Result<()> {
    const PATIENCE: Option<std::time::Duration> = Some(std::time::Duration::from_secs(120));
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = Agent::config_builder().tls_config(tls.build());
    let agent = config.timeout_connect(PATIENCE).build().new_agent();
    let body = agent.get(address).call()?.into_body();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let bar = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_message(file.to_owned());
    if bar.is_hidden() {
        eprintln!("downloading {file}");
    }
    std::fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    std::io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(folder.join(file))?;
    bar.finish();
    Ok(())
}
