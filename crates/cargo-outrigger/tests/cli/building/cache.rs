//! What a build leaves for the next one.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use super::{Project, target_folder};
use crate::support::succeeds;

/// A program that prints the results of its loops, which lie in a function called `name`.
fn program(name: &str, factors: &[u64]) -> String {
    // Kernels that an earlier run of the test has left must not count.
    let salt = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
    let loops = factors.iter().map(|factor| {
        format!("dev.map(0..3, |i| (i as u64 * {factor}).min({salt})).unwrap()[2],\n")
    });
    format!(
        "fn {name}(dev: outrigger::Device) {{ print!(\"{{:?}}\", [\n{}]); }}
        fn main() {{ {name}(outrigger::Device::named(\"cpu\").unwrap()) }}",
        loops.collect::<String>()
    )
}

fn run(program: &Path) -> String {
    succeeds(&mut Command::new(program))
}

fn report(name: &str) -> PathBuf {
    target_folder().join(format!("outrigger/reports/{name}.txt"))
}

fn kernels(name: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(target_folder().join("outrigger/kernels"));
    let entries = entries.into_iter().flatten().map(Result::unwrap);
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(name))
        .map(|entry| entry.path())
        .collect()
}

#[test]
fn editing_one_loop_compiles_one_kernel_and_no_edit_links_nothing() {
    let source = program("edited", &[10, 20, 30]);
    let project = Project::package("edited", "main.rs", &source);
    let build = |results: &str, work: &str| {
        assert_eq!(run(&project.build("")), results);
        let said = fs::read_to_string(report("edited")).unwrap();
        assert!(said.starts_with(work), "{said}");
        fs::remove_file(report("edited")).unwrap();
    };
    build("[20, 40, 60]", "3 loops, 3 compiled");
    project.write("src/main.rs", &source.replace("* 20)", "* 21 + 1)"));
    build("[20, 43, 60]", "3 loops, 1 compiled");
    project.append("src/main.rs", "const _: () = ();");
    build("[20, 43, 60]", "3 loops, 0 compiled");

    let program = project.build("");
    assert!(!report("edited").exists());
    project.build("--devices cuda");
    let without_cpu = Command::new(program).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&without_cpu).contains("built without `cpu` code"));
}

#[test]
fn a_killed_build_and_a_damaged_entry_leave_a_cache_that_builds_can_share_at_once() {
    let factors: Vec<_> = (1..=12).collect();
    let project = Project::package("killed", "main.rs", &program("killed", &factors));
    kernels("killed")
        .iter()
        .for_each(|old| fs::remove_file(old).unwrap());
    let _ = fs::remove_file(report("killed"));

    let mut build = project.tool("build");
    build.env("RAYON_NUM_THREADS", "1").stderr(Stdio::null());
    let mut build = build.process_group(0).spawn().unwrap();
    while kernels("killed").len() < 2 {
        assert_eq!(build.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(2));
    }
    // SAFETY: it has no preconditions. The group is that of our own child, which has not been waited for.
    unsafe { libc::kill(-(build.id() as i32), libc::SIGKILL) };
    build.wait().unwrap();
    assert!(!report("killed").exists(), "the build was not cut short");
    let entry = &kernels("killed")[0];
    fs::write(entry, &fs::read(entry).unwrap()[..100]).unwrap();

    // Cargo lets one build at a time into a profile's folder. Each of these links two programs at once.
    project.write("src/bin/twin.rs", &project.read("src/main.rs"));
    let expected = format!(
        "{:?}",
        Vec::from_iter(factors.iter().map(|factor| 2 * factor))
    );
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let programs = crate::support::executables(&mut project.tool("build -j2"));
                assert_eq!(programs.len(), 2);
                programs
                    .iter()
                    .for_each(|program| assert_eq!(run(program), expected));
            });
        }
    });
}

#[test]
fn machine_code_that_was_cut_short_is_made_anew() {
    let project = Project::package("cut", "main.rs", "fn main() { print!(\"{}\", 6 * 7) }");
    // Other tests' links must not meet the damage.
    let manifest = project.read("Cargo.toml");
    project.write(
        "Cargo.toml",
        manifest.split("[dependencies]").next().unwrap(),
    );
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() - 1),
        Vec::clear,
        |bytes| bytes[100..].fill(0),
    ];
    project.build("--target-dir target");
    for damage in damages {
        let entries = fs::read_dir(project.path("target/outrigger/thinlto")).unwrap();
        let entries = entries.map(|entry| entry.unwrap().path());
        let entries: Vec<_> = entries.filter(|path| path.extension().is_none()).collect();
        assert!(!entries.is_empty());
        for entry in entries {
            let mut bytes = fs::read(&entry).unwrap();
            damage(&mut bytes);
            fs::write(entry, bytes).unwrap();
        }
        project.append("src/main.rs", "\n");
        assert_eq!(run(&project.build("--target-dir target")), "42");
    }
}
