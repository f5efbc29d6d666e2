#!/usr/bin/env bash
# Counts the machine instructions of our CUDA kernels beside nvcc's. It needs nvcc, ptxas and cuobjdump, and no GPU.
# docs/cuda.md gives the method.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=target/sass
rm -rf $folder
outrigger() { cargo run -q -p cargo-outrigger --bin outrigger -- "$@"; }
outrigger build -q --release --devices cuda -p benchmarks --bin bench-gpu --bin bench-sass
built=target/outrigger/$(rustc --print host-tuple)/release
outrigger extract "$built/bench-gpu" $folder >/dev/null
nvcc -O3 --use_fast_math -arch=sm_90 -ptx benchmarks/peers/kernels.cu -o $folder/twins.ptx
"$built/bench-sass" $folder
