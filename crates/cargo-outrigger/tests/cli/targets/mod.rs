//! Programs for other machines, under emulators where there are any.

mod slices;
mod suites;
mod tool;

use std::path::Path;

use serde_json::Value;

use crate::support::{outrigger, succeeds, workspace};

/// What `inspect` says of a program.
fn listing(program: &Path) -> Value {
    let text = succeeds(outrigger().args(["inspect", "--json"]).arg(program));
    serde_json::from_str(&text).unwrap()
}

/// How many of its images are for an architecture.
fn images(listing: &Value, arch: &str) -> usize {
    let images = listing["images"].as_array().unwrap().iter();
    images.filter(|image| image["arch"] == arch).count()
}

#[test]
fn what_cannot_be_built_for_is_refused() {
    for (arguments, way_out) in [
        (
            "--target=aarch64-unknown-linux-gnu --cpu-levels=x86-64-v3",
            "choose among aarch64",
        ),
        ("--target=i686-pc-windows-msvc", "build with plain cargo"),
        (
            "--target=aarch64-apple-darwin --whole-program",
            "whose system is Linux",
        ),
    ] {
        let mut build = outrigger();
        build.arg("build").args(arguments.split(' '));
        let output = build.current_dir(workspace()).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && errors.contains(way_out),
            "{errors}"
        );
    }
}
