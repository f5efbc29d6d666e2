//! The other machines that tests build for. `.ci/targets` prepares each.

use std::path::{Path, PathBuf};
use std::process::Command;

use outrigger_testkit::{skip, sysroot};

use crate::support::{executables, outrigger, workspace};

pub struct Machine {
    pub triple: &'static str,
    /// What runs its programs, with arguments.
    emulator: &'static [&'static str],
}

pub const ARM: Machine = Machine {
    triple: "aarch64-unknown-linux-gnu",
    emulator: &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
};
pub const MSVC: Machine = Machine {
    triple: "x86_64-pc-windows-msvc",
    emulator: &["wine"],
};
pub const MINGW: Machine = Machine {
    triple: "x86_64-pc-windows-gnu",
    emulator: &["wine"],
};
pub const MAC: Machine = Machine {
    triple: "aarch64-apple-darwin",
    emulator: &[],
};

impl Machine {
    /// Skips the test if not.
    pub fn is_prepared(&self) -> bool {
        let has_std = sysroot().join("lib/rustlib").join(self.triple).is_dir();
        if !has_std {
            skip(&format!("no `std` for {} (see .ci/targets)", self.triple));
        }
        has_std
    }

    /// Builds one program of the workspace with device code.
    pub fn build(&self, arguments: &str) -> PathBuf {
        let mut build = outrigger();
        build.args(["build", "--locked", "--target", self.triple]);
        executables(build.args(arguments.split(' ')).current_dir(workspace())).remove(0)
    }

    /// Builds programs of the workspace with plain cargo.
    pub fn build_plainly(&self, arguments: &str) -> Vec<PathBuf> {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--locked", "--target", self.triple]);
        executables(build.args(arguments.split(' ')).current_dir(workspace()))
    }

    pub fn run(&self, program: &Path) -> Command {
        let mut command = Command::new(self.emulator[0]);
        command.args(&self.emulator[1..]).arg(program);
        // Wine starts a program's children by itself.
        if self.triple == ARM.triple {
            command.env("OUTRIGGER_TEST_RUNNER", self.emulator[0]);
        }
        command
    }
}
