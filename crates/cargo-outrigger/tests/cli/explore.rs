//! The explorer's server. Its page is tested in a browser, from `crates/outrigger-explore/page`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};

use outrigger_testkit::tool;
use serde_json::Value;

use crate::disasm::{assert_has, outrigger, refusal};
use crate::inspect::corpus;
use crate::support::succeeds;

pub struct Explorer {
    child: Child,
    address: String,
    token: String,
    /// A killed explorer cannot remove its own files.
    _temporary: tempfile::TempDir,
}

impl Explorer {
    pub fn open(path: &Path, arguments: &[&str]) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let mut command = outrigger();
        command
            .arg("explore")
            .arg(path)
            .args(arguments)
            .env("TMPDIR", temporary.path());
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut url)
            .unwrap();
        let parts: Vec<_> = url.split('/').collect();
        Self {
            child,
            address: parts[2].to_owned(),
            token: parts[3].to_owned(),
            _temporary: temporary,
        }
    }

    /// The status, the head and the body of the answer to a request.
    fn send(&self, request: &str) -> (u16, String, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .write_all(format!("{request}\r\nConnection: close\r\n\r\n").as_bytes())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (
            head[9..12].parse().unwrap(),
            head.to_owned(),
            body.to_owned(),
        )
    }

    fn get(&self, target: &str) -> (u16, String) {
        let (status, _, body) = self.send(&format!(
            "GET /{}/{target} HTTP/1.1\r\nHost: {}",
            self.token, self.address
        ));
        (status, body)
    }

    fn json(&self, target: &str) -> Value {
        let (status, body) = self.get(target);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    pub fn built(&self) -> Value {
        let mut state = self.json("state");
        while state["building"] == true {
            state = self.json(&format!("state?seen={}", state["version"]));
        }
        assert_eq!(state["error"], Value::Null);
        state
    }

    pub fn listing(&self, query: &str) -> Value {
        self.json(&format!(
            "listing?build={}&{query}",
            self.built()["build"]["number"]
        ))
    }
}

impl Drop for Explorer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_server_wants_its_token_and_a_loopback_name() {
    let explorer = Explorer::open(&corpus("cuda/k.o"), &[]);
    let Explorer { address, token, .. } = &explorer;
    let port = address.strip_prefix("127.0.0.1:").unwrap();
    assert_eq!(token.len(), 32);
    assert_ne!(*token, Explorer::open(&corpus("cuda/k.o"), &[]).token);

    let wrong = "0".repeat(32);
    for (line, host, expected) in [
        (format!("GET /{token}/"), format!("Host: {address}"), 200),
        (
            format!("GET /{token}/state"),
            format!("host: LocalHost:{port}"),
            200,
        ),
        ("GET /".to_owned(), format!("Host: {address}"), 403),
        ("GET //state".to_owned(), format!("Host: {address}"), 403),
        (
            "GET /src/main.js".to_owned(),
            format!("Host: {address}"),
            403,
        ),
        (
            format!("GET /{wrong}/state"),
            format!("Host: {address}"),
            403,
        ),
        (
            format!("GET /{}/state", &token[..31]),
            format!("Host: {address}"),
            403,
        ),
        (
            format!("GET /{token}/state"),
            format!("Host: other.test:{port}"),
            403,
        ),
        (
            format!("GET /{token}/state"),
            format!("Host: localhost.other.test:{port}"),
            403,
        ),
        (
            format!("GET /{token}/state"),
            format!("Host: {address}\r\nHost: other.test"),
            403,
        ),
        (format!("GET /{token}/state"), "Accept: */*".to_owned(), 403),
        (
            format!("POST /{token}/state"),
            format!("Host: {address}"),
            405,
        ),
        (
            format!("GET /{token}/../Cargo.toml"),
            format!("Host: {address}"),
            404,
        ),
        (
            format!("GET /{token}/listing?build=1&image=99"),
            format!("Host: {address}"),
            422,
        ),
    ] {
        let (status, head, _) = explorer.send(&format!("{line} HTTP/1.1\r\n{host}"));
        assert_eq!(status, expected, "{line} {host}");
        assert_has(
            &head,
            &[
                "default-src 'none'",
                "referrer-policy: no-referrer",
                "nosniff",
            ],
        );
    }

    assert_eq!(explorer.send("not HTTP at all").0, 400);
    // A connection that says nothing keeps no one else waiting.
    let _idle = TcpStream::connect(address).unwrap();
    assert_eq!(explorer.get("").0, 200);
    let taken = refusal(
        outrigger()
            .args(["explore", "--port", port])
            .arg(corpus("cuda/k.o")),
    );
    assert_has(&taken, &["cannot listen on port", "--port"]);

    #[cfg(target_os = "linux")]
    {
        let port = format!(":{:04X}", port.parse::<u16>().unwrap());
        let sockets = ["tcp", "tcp6"]
            .map(|table| std::fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default())
            .concat();
        let rows = sockets
            .lines()
            .map(|row| row.split_whitespace().collect::<Vec<_>>());
        let listeners: Vec<_> = rows
            .filter(|row| row[1].ends_with(&port) && row[3] == "0A")
            .map(|row| row[1])
            .collect();
        assert_eq!(listeners, [format!("0100007F{port}")]);
    }
}

#[test]
#[cfg(unix)]
fn only_named_sources_in_the_opened_folder_are_served() {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join("my project");
    std::fs::create_dir_all(folder.join(".hidden")).unwrap();
    for name in [
        "k.cu",
        "unnamed.cu",
        "notes.txt",
        ".hidden/a.cu",
        "../outside.cu",
    ] {
        std::fs::write(folder.join(name), name).unwrap();
    }
    std::os::unix::fs::symlink("../outside.cu", folder.join("link.cu")).unwrap();
    let outside = top.path().join("outside.cu").display().to_string();
    let named = [
        "k.cu",
        "notes.txt",
        ".hidden/a.cu",
        "../outside.cu",
        "link.cu",
        &outside,
    ];
    let files: String = (1..)
        .zip(named)
        .map(|(number, name)| format!(".file {number} \"{name}\"\n"))
        .collect();
    std::fs::write(
        folder.join("k.ptx"),
        format!(".version 8.0\n.target sm_80\n{files}"),
    )
    .unwrap();

    let explorer = Explorer::open(&folder.join("k.ptx"), &[]);
    assert_eq!(
        explorer.listing("image=0")["sources"],
        serde_json::json!(["k.cu", null, null, null, null, null])
    );
    assert_eq!(explorer.get("source?path=k.cu"), (200, "k.cu".to_owned()));
    for path in named[1..]
        .iter()
        .chain(&["unnamed.cu", "k.ptx", "%2e%2e%2foutside.cu", ""])
    {
        assert_eq!(
            explorer.get(&format!("source?path={path}")).0,
            404,
            "{path}"
        );
    }
    std::fs::rename(folder.join("link.cu"), folder.join("k.cu")).unwrap();
    assert_eq!(explorer.get("source?path=k.cu").0, 404);

    let wider = Explorer::open(
        &folder.join("k.ptx"),
        &["--sources", top.path().to_str().unwrap()],
    );
    assert_eq!(wider.listing("image=0")["sources"][5], "outside.cu");
}

#[test]
fn what_cannot_be_explored_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes"), "hello").unwrap();
    for (path, flags, expected) in [
        (folder.path().join("absent"), "", "cannot open"),
        (folder.path().join("notes"), "", "not an object file"),
        (folder.path().to_owned(), "", "not a cargo project"),
        (corpus("src/host.c"), "", "no source compiler suits"),
        (
            corpus("src/host.c"),
            "--compiler nope",
            "there are clang-hip,",
        ),
        (corpus("cuda/k.o"), "-- -O3", "takes no arguments"),
    ] {
        assert_has(
            &refusal(
                outrigger()
                    .arg("explore")
                    .arg(path)
                    .args(flags.split_whitespace()),
            ),
            &[expected],
        );
    }
    let missing = refusal(
        outrigger()
            .arg("explore")
            .arg(corpus("src/sycl.cpp"))
            .env("PATH", ""),
    );
    assert_has(&missing, &["`icpx` was not found", "oneAPI"]);
}

#[test]
fn each_shipped_source_compiler_links_host_and_device_to_the_source() {
    for (compiler, name, arguments, device, kernels, line) in [
        ("nvcc", "k.cu", &[][..], "image=0", "kernels.h", 6),
        (
            "clang-22",
            "k.hip",
            &["--", "-nogpuinc", "-nogpulib"],
            "image=0",
            "kernels.h",
            6,
        ),
        (
            "clang-22",
            "omp.c",
            &[],
            "image=0&compiler=llc",
            "omp.c",
            10,
        ),
        (
            "icpx",
            "sycl.cpp",
            &[],
            "image=0&compiler=opencl-aot",
            "sycl.cpp",
            12,
        ),
    ] {
        let Some(_) = tool(compiler) else { continue };
        let explorer = Explorer::open(&corpus("src").join(name), arguments);
        assert_eq!(explorer.built()["opened"], name);
        assert!(
            explorer.listing("")["sources"]
                .as_array()
                .unwrap()
                .contains(&name.into()),
            "{name}"
        );
        let listing = explorer.listing(device);
        let file = listing["sources"]
            .as_array()
            .unwrap()
            .iter()
            .position(|source| source == kernels)
            .unwrap();
        let mut frames = listing["stacks"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|stack| stack.as_array().unwrap());
        assert!(
            frames.any(|frame| frame[0] == file && frame[1] == line),
            "{name}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_symbol_that_stalls_the_demangler_leaves_no_thread_in_the_server() {
    let folder = tempfile::tempdir().unwrap();
    let symbol = format!("_ZN1a{}", "cvT_I".repeat(22));
    let ptx = format!(".version 8.0\n.target sm_80\n.entry {symbol}()\n{{\n}}\n");
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let explorer = Explorer::open(&folder.path().join("k.ptx"), &[]);
    assert_eq!(explorer.listing("image=0")["functions"][0]["name"], symbol);

    // They accept, build and wait for signals. That of the last connection may take a moment to end.
    let tasks = format!("/proc/{}/task", explorer.child.id());
    let is_idle = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        std::fs::read_dir(&tasks).unwrap().count() == 3
    };
    assert!((0..400).any(is_idle));
}

#[test]
fn a_stored_fat_binary_tells_its_gangs_and_lists_each_image() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/saxpy-1.fatbin");
    let text = succeeds(
        outrigger()
            .args(["explore", "--text"])
            .arg(&stored)
            .env("PATH", ""),
    );
    assert_has(
        &text,
        &["loop at ", "x86-64-v4: gangs of ", "vector registers: "],
    );
    let explorer = Explorer::open(&stored, &[]);
    for image in 0..explorer.built()["build"]["images"]
        .as_array()
        .unwrap()
        .len()
    {
        let listing = explorer.listing(&format!("image={image}"));
        assert!(
            listing["classes"].as_str().unwrap().contains("iii"),
            "{image}"
        );
    }
    let foreign = refusal(
        outrigger()
            .args(["explore", "--text"])
            .arg(corpus("cuda/k.o")),
    );
    assert_has(&foreign, &["has none of Outrigger's loops"]);
}
