#!/usr/bin/env bash
# Times everyday loops on `cpu` beside rayon with `target-cpu=native`. docs/cpu.md gives the method.
set -euo pipefail
cd "$(dirname "$0")/.."
program=(-q --release -p benchmarks --bin bench-everyday)
RUSTFLAGS='-C target-cpu=native' cargo build "${program[@]}" --target-dir target/peers/rayon-native
exec cargo run -q -p cargo-outrigger --bin outrigger -- run --devices cpu "${program[@]}" -- \
    --rayon target/peers/rayon-native/release/bench-everyday "$@"
