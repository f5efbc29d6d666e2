#!/usr/bin/env bash
# Times the `cpu` device beside rayon, ISPC and Halide. `--help` lists the options, and docs/cpu.md gives the method.
set -euo pipefail
cd "$(dirname "$0")/.."
exec cargo run -q -p cargo-outrigger --bin outrigger -- run -q --release --devices cpu -p benchmarks --bin bench-cpu -- "$@"
