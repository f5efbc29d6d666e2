//! Which loops the build warns of, and `strict = true`.

use super::{Project, assert_says, fails};
use crate::support::outrigger;

const SOURCE: &str = r#"
    struct World { mass: Vec<f32>, _log: std::sync::Mutex<Vec<String>> }
    impl World { fn force(&self, i: usize) -> f32 { self.mass[i] } }
    static TWO: std::sync::LazyLock<f32> = std::sync::LazyLock::new(|| 2.0);
    fn main() -> Result<(), outrigger::Error> {
        let (dev, world) = (outrigger::Device::open()?, World { mass: vec![3.0], _log: Default::default() });
        println!("{:?}", dev.map(0..1, |i| world.force(i) * *TWO).map_err(|error| error.kind()));
        #[cfg(feature = "clock")]
        dev.map(0..1, |_| std::time::Instant::now())?;
        Ok(())
    }"#;

#[test]
fn warnings_become_errors_and_nothing_moves() {
    let project = Project::package("careful", "main.rs", SOURCE);
    project.append("Cargo.toml", "[features]\nclock = []\n");
    let warnings = |words| {
        let output = project.tool(words).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        said.matches("warning: this loop").count()
    };
    let on_a_card = || {
        let mut simulated = outrigger();
        let output = simulated
            .args(["sim", "--"])
            .arg(project.build(""))
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(warnings("build --features clock"), 1);
    assert_eq!(warnings("build --features clock --devices cpu"), 0);
    assert_eq!(on_a_card(), "Ok([6.0])\n");

    let manifest = project.read("Cargo.toml");
    let set = |value| {
        project.write(
            "Cargo.toml",
            &manifest.replace(
                "[dependencies]",
                &format!("metadata.outrigger.strict = {value}\n[dependencies]"),
            ),
        )
    };
    set("true");
    let phrases = [
        "error: this loop calls `<std::time::Instant>::now`",
        "main.rs:9",
        "clocks",
        "strict = true",
    ];
    assert_says(
        &fails(&mut project.tool("build --features clock")),
        &phrases,
    );
    assert_eq!(on_a_card(), "Err(Unsupported)\n");
    set("'yes'");
    assert_says(
        &fails(&mut project.tool("build")),
        &["`metadata.outrigger.strict`", "`true` or `false`"],
    );
}
