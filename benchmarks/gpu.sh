#!/usr/bin/env bash
# Builds target/outrigger-check.tar.gz, which needs only NVIDIA's driver: unpack it and run `outrigger-check/check`.
# Building it needs nvcc. docs/cuda.md describes what it prints.
set -euo pipefail
cd "$(dirname "$0")/.."

bundle=target/outrigger-check
built=target/outrigger/$(rustc --print host-tuple)/release
mkdir -p $bundle
cargo run -q -p cargo-outrigger --bin outrigger -- build --release --devices cuda -p conformance -p benchmarks --bin conformance --bin bench-gpu
strip -o $bundle/conformance "$built/conformance"
strip -o $bundle/check "$built/bench-gpu"

# CUB tunes itself for each architecture. The PTX of the last serves newer cards.
architectures=(-gencode=arch=compute_{75\,code=sm_75,80\,code=sm_80,90\,code=\[sm_90\,compute_90\]})
nvcc -O3 --use_fast_math "${architectures[@]}" -Xlinker -s benchmarks/peers/cuda.cu -ldl -o $bundle/twins
tar -C target -czf $bundle.tar.gz outrigger-check
du -h $bundle.tar.gz
