//! What the explorer and `disasm` tell of a project's loops.

use std::collections::BTreeSet;

use outrigger_testkit::tool;
use serde_json::Value;

use super::{Project, assert_says, fails};
use crate::explore::Explorer;
use crate::support::{build_in_workspace, outrigger, succeeds, workspace};

/// An instruction, with each of its frames as `file:line`.
struct Instruction {
    text: String,
    frames: Vec<String>,
}

fn instructions(listing: &Value) -> Vec<Instruction> {
    let at = |list: &'static str, index: &Value| &listing[list][index.as_u64().unwrap() as usize];
    let frame =
        |frame: &Value| format!("{}:{}", at("files", &frame[0]).as_str().unwrap(), frame[1]);
    let [text, classes] = ["text", "classes"].map(|key| listing[key].as_str().unwrap());
    let lines = text
        .lines()
        .zip(classes.chars())
        .zip(listing["origins"].as_array().unwrap());
    lines
        .filter(|((_, class), _)| *class == 'i')
        .map(|((text, _), origin)| Instruction {
            text: text.into(),
            frames: at("stacks", origin)
                .as_array()
                .unwrap()
                .iter()
                .map(frame)
                .collect(),
        })
        .collect()
}

impl Instruction {
    fn comes_from(&self, place: &str) -> bool {
        self.frames.iter().any(|frame| frame.contains(place))
    }

    /// Whether it is known to belong to the loop around the closure. One without any line is taken for the closure's.
    fn is_plumbing(&self) -> bool {
        let reads_launch = ["ld.param", "%tid", "%ntid", "%ctaid", "%nctaid"];
        self.comes_from("crates/outrigger/src/")
            || reads_launch.iter().any(|word| self.text.contains(word))
    }
}

/// Each image's kind, and its query.
fn images(explorer: &Explorer) -> Vec<(String, String)> {
    let state = explorer.built();
    let images = state["build"]["images"]
        .as_array()
        .unwrap()
        .iter()
        .enumerate();
    images
        .map(|(index, image)| {
            (
                image["kind"].as_str().unwrap().into(),
                format!("image={index}"),
            )
        })
        .collect()
}

#[track_caller]
fn assert_mostly_linked(code: &[Instruction], own: &str) {
    let linked = code.iter().filter(|one| one.comes_from(own)).count();
    let lost = code
        .iter()
        .filter(|one| !one.comes_from(own) && !one.is_plumbing());
    let lost = Vec::from_iter(lost.map(|one| &one.text));
    assert!(
        linked > 20 && linked >= 9 * lost.len(),
        "{linked} are linked, but not {lost:#?}"
    );
}

#[test]
fn each_image_of_a_workspace_opens_and_links_to_each_inlined_line() {
    let project = Project::new(include_str!("explorer.txt"));
    let flags = ["--", "--amd-chips", "gfx1100"];
    let explorer = Explorer::open(&project.path("studio"), &flags);
    let mut all = images(&explorer);
    let kinds = BTreeSet::from_iter(all.iter().map(|image| image.0.as_str()));
    assert_eq!(
        Vec::from_iter(kinds),
        ["host-elf", "hsaco", "outrigger-ir", "ptx"]
    );
    let ptx = all.iter().find(|image| image.0 == "ptx").unwrap().1.clone();
    all.extend(tool("nvdisasm").map(|_| ("sass".into(), format!("{ptx}&compiler=ptxas"))));
    for (kind, query) in all {
        let listing = explorer.listing(&query);
        let code = instructions(&listing);
        if kind == "outrigger-ir" {
            assert_eq!(listing["functions"].as_array().unwrap().len(), 2);
            assert!(code.iter().any(|one| one.text.contains("sqrt")));
            continue;
        }
        for (line, words) in [
            ("studio/src/main.rs:7", &["sqrt", "MUFU.RSQ"][..]),
            (
                "studio/src/main.rs:8",
                &["max", "selp", "FMNMX", "FSEL", "cndmask"],
            ),
            ("studio/src/main.rs:10", &["mul", "FMUL"]),
            ("tones/src/lib.rs:2", &["div", "FCHK"]),
        ] {
            let mut own = code.iter().filter(|one| one.comes_from(line));
            let found = own.find(|one| words.iter().any(|word| one.text.contains(word)));
            let found = found.unwrap_or_else(|| panic!("{query} has no {words:?} from {line}"));
            assert!(
                !line.starts_with("tones") || found.comes_from("main.rs:11"),
                "{query}"
            );
        }
        if kind != "sass" {
            assert_mostly_linked(&code, "studio/src/");
        }
    }
    assert_says(
        &explorer.built()["sources"].to_string(),
        &["studio/src/main.rs", "tones/src/lib.rs"],
    );
}

#[test]
fn the_code_of_photo_links_to_its_own_lines() {
    let photo = build_in_workspace(&["-p", "outrigger", "--example", "photo"]).remove(0);
    let explorer = Explorer::open(&photo, &["--sources", workspace().to_str().unwrap()]);
    let mut all = Vec::from_iter(
        images(&explorer)
            .iter()
            .map(|image| instructions(&explorer.listing(&image.1))),
    );
    // The loop that fills a buffer has none of the user's code.
    let has = |code: &[Instruction], place| code.iter().any(|one| one.comes_from(place));
    all.retain(|code| has(code, "examples/") || !has(code, "src/buffer.rs"));
    assert!(all.len() >= 4);
    all.iter()
        .for_each(|code| assert_mostly_linked(code, "examples/"));
    for kind in ["ptx", "host-elf"] {
        let listing = succeeds(
            outrigger()
                .args(["disasm", "--lines", "--kind", kind])
                .arg(&photo),
        );
        let mut marks = listing.lines().filter(|line| line.starts_with("// "));
        assert!(
            marks.any(|mark| mark
                .split_once(", inlined at ")
                .is_some_and(|(inner, outer)| {
                    inner.contains("/math.rs:")
                        && outer.contains("examples/photo/")
                        && !outer.contains("/rustc/")
                }))
        );
    }
}

#[test]
fn remarks_and_transfers_are_given_as_text() {
    let project = Project::package("remarks", "main.rs", include_str!("remarks.txt"));
    let words = "explore --text --arch sm_90 -- --devices cpu,cuda,opencl --cpu-levels x86-64-v3";
    let text = succeeds(&mut project.tool(words));
    let [first, second, third] = Vec::from_iter(text.split("\n\n"))[..] else {
        panic!("a kept value and a fill are no loops:\n{text}");
    };
    assert_says(
        first,
        &[
            "loop at src/main.rs:11:9\n",
            "`output 0`: copied in and back, unless it is a buffer\n",
            "`row`: used in place if it is kept, or else copied in\n",
            "`old`: used in place if it is a buffer, or else copied in\n",
            "`bins`: copied in; changed atomics are copied back\n",
            "src/main.rs:13: a bounds check remains\n",
            "src/main.rs:13: on x86-64-v3, a gang ",
            "src/main.rs:15: a check remains, for \"the key is reserved\"",
        ],
    );
    // A launch proves the first from the index, and the second from the check before it.
    assert!(
        !first.contains("src/main.rs:12:") && !first.contains("src/main.rs:14:"),
        "{first}"
    );
    assert_says(
        second,
        &[
            "cpu: it may come to what only the host can do",
            "src/main.rs:19: a kernel cannot finish an item that gets here: it uses a trait object or a function pointer",
            "`remarks::SEEN`: copied in; changed atomics are copied back\n",
        ],
    );
    assert_says(
        third,
        &[
            "x86-64-v3: no gang, because ",
            "src/main.rs:25: on opencl, a kernel cannot finish an item that gets here: it ",
        ],
    );
    if tool("ptxas").is_some() {
        assert_says(first, &["sm_90: variant 0: ", " registers; no spills\n"]);
    }

    project.append("src/main.rs", "const BROKEN: u8 = missing;");
    assert_says(
        &fails(&mut project.tool(words)),
        &["cannot find value `missing`"],
    );
    assert_says(
        &fails(&mut project.tool("explore --text --arch sm_1")),
        &["ptxas has no variant sm_1"],
    );
}
