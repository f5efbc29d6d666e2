#!/usr/bin/env bash
# Times the `opencl` and `vulkan` devices beside OpenCL C and WGSL on the same drivers. `--help` lists the options, and
# docs/portable-devices.md gives the method.
set -euo pipefail
cd "$(dirname "$0")/.."
exec cargo run -q -p cargo-outrigger --bin outrigger -- run -q --release --devices opencl,vulkan \
    -p benchmarks --features wgsl --bin bench-portable -- "$@"
