//! The libraries that are compiled in a way of their own. A name alone never tells, since any crate may have it.

use std::env;

/// What a library is to the tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The program and this tool must agree on it.
    Contract,
    /// Its code runs where a panic could not be reported, and every profile should get it fast.
    Device,
    /// Ours, and no loop calls it. It becomes optimised machine code in every profile, which spares each link the work.
    HostOnly,
    /// A large crate behind the wgpu devices. No loop calls it either, but optimising it fully takes minutes.
    Graphics,
}

/// How the description of each of our internal packages ends.
const INTERNAL: &str = ". Internal.";

/// The role of the library that cargo's variables describe.
pub fn role() -> Option<Role> {
    let [name, description, repository] = ["NAME", "DESCRIPTION", "REPOSITORY"]
        .map(|key| env::var(format!("CARGO_PKG_{key}")).unwrap_or_default());
    role_of(&name, &description, &repository)
}

fn role_of(package: &str, description: &str, repository: &str) -> Option<Role> {
    let ours = |role| description.ends_with(INTERNAL).then_some(role);
    let graphics = |home| {
        let path = repository.strip_prefix("https://github.com/")?;
        (path.trim_end_matches('/') == home).then_some(Role::Graphics)
    };
    match package {
        "outrigger-abi" => ours(Role::Contract),
        "outrigger-device" => ours(Role::Device),
        "outrigger-runtime" | "outrigger-bundle" | "outrigger-sim" | "outrigger-ir"
        | "outrigger-shader" => ours(Role::HostOnly),
        "wgpu" | "wgpu-core" | "wgpu-hal" | "wgpu-types" | "naga" => graphics("gfx-rs/wgpu"),
        "ash" => graphics("ash-rs/ash"),
        "glow" => graphics("grovesNL/glow"),
        "gpu-allocator" => graphics("Traverse-Research/gpu-allocator"),
        "spirv" => graphics("gfx-rs/rspirv"),
        "codespan-reporting" => graphics("brendanzab/codespan"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_manifests_give_the_roles_and_namesakes_get_none() {
        for (name, role) in [
            ("outrigger-abi", Role::Contract),
            ("outrigger-device", Role::Device),
            ("outrigger-runtime", Role::HostOnly),
            ("outrigger-bundle", Role::HostOnly),
            ("outrigger-sim", Role::HostOnly),
            ("outrigger-ir", Role::HostOnly),
            ("outrigger-shader", Role::HostOnly),
        ] {
            let path = format!("{}/../{name}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
            let manifest = std::fs::read_to_string(path).unwrap();
            let (_, rest) = manifest.split_once("description = \"").unwrap();
            let (description, _) = rest.split_once('"').unwrap();
            assert_eq!(role_of(name, description, ""), Some(role), "{name}");
            assert_eq!(role_of(name, "A canoe.", ""), None);
        }
        let glow = |repository| role_of("glow", "", repository);
        assert_eq!(
            glow("https://github.com/grovesNL/glow"),
            Some(Role::Graphics)
        );
        assert_eq!(glow("https://github.com/someone/glow"), None);
    }
}
