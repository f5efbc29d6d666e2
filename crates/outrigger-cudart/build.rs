//! Tells the command line's build script where these sources are, so that it can compile them as `libcudart`.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets this");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cuda_12)");
    println!("cargo::metadata=sources={folder}/src");
}
