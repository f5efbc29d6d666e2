//! Tells the command line's build script where these sources are, so that it can compile them as `libcuda.so.1`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(libcuda)");
    println!(
        "cargo::metadata=sources={}/src",
        std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets this")
    );
}
