#!/usr/bin/env bash
# Counts what our CUDA kernels and their twins in CUDA C++ do on the simulator. It needs nvcc, and no GPU. Arguments
# name the cases to run. docs/cuda.md gives the method.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=target/counts
mkdir -p $folder
cargo build -q -p cargo-outrigger --bin outrigger
outrigger=target/debug/outrigger
$outrigger build -q --release --devices cuda -p benchmarks --bin bench-counts
if [[ ! -e $folder/twins || $(find benchmarks/peers -maxdepth 1 -type f -newer $folder/twins) ]]; then
    nvcc -O3 --use_fast_math -arch=compute_90 -cudart shared benchmarks/peers/counts.cu -o $folder/twins
fi
# On one core, no block spins while it waits for another, so the counts repeat.
taskset -c 0 "target/outrigger/$(rustc --print host-tuple)/release/bench-counts" --outrigger $outrigger --twins $folder/twins "$@"
