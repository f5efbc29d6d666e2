//! The `outrigger` executable.

fn main() -> std::process::ExitCode {
    cargo_outrigger::main()
}
