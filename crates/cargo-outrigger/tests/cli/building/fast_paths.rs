//! Crates that choose their code by the processor's features.

use std::process::Command;

use super::{Project, assert_says};

#[test]
fn a_fast_path_is_taken_on_cpu_unless_the_loop_could_tell() {
    let source = r#"
        #[target_feature(enable = "sse4.2")]
        fn quickly(row: &[u32]) -> u32 { row.iter().fold(1000, |sum, item| sum * 2 + item) }
        fn total(row: &[u32]) -> u32 {
            if is_x86_feature_detected!("sse4.2") { unsafe { quickly(row) } } else { row.iter().sum() }
        }
        fn main() -> Result<(), outrigger::Error> {
            let dev = outrigger::Device::named("cpu")?;
            let rows = dev.upload(&[1, 2, 3])?;
            println!("{:?}", dev.map(0..2, |i| total(&rows[i..]))?);
            println!("{:?}", dev.map(0..2, |i| total(&rows[i..]) + u32::from(outrigger::on_device()))?);
            println!("{:?}", dev.map(0..1, |i| (total(&rows[i..]) as f32).ln().round())?);
            println!("{}", dev.map(4..5, |i| total(&rows[i..])).unwrap_err());
            Ok(())
        }"#;
    let project = Project::package("quick", "main.rs", source);
    project.append(
        "Cargo.toml",
        "[profile.dev.package]\nquick.opt-level = 1\noutrigger.debug-assertions = false",
    );
    let output = Command::new(project.build(""))
        .env("OUTRIGGER_LOG", "1")
        .output()
        .unwrap();
    let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_says(
        &out,
        &["[8011, 4007]\n[7, 6]\n[2.0]\nitem 4 panicked at src/main.rs"],
    );
    assert_says(&log, &["on cpu: 2 items", "a crate has a fast path"]);
}
