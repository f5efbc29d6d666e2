#!/usr/bin/env bash
# Times the simulator against Oclgrind and rayon, best of ROUNDS, and measures the memory that its checks take.
# Usage: benchmarks/simulator/run.sh [ROUNDS]. Needs a release outrigger, nvcc and oclgrind on PATH.
set -euo pipefail
cd "$(dirname "$0")"
rounds=${1:-3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

nvcc -x cu -ptx -arch=sm_90 kernels.cl -o "$scratch/kernels.ptx"
nvcc -O2 -cudart none host.c -lcuda -o "$scratch/cuda"
cc -O2 -DOPENCL host.c -lOpenCL -o "$scratch/opencl"
cargo build -q --release -p outrigger-sim --example rayon_mandelbrot

checked() { outrigger sim -- "$scratch/cuda" "$scratch/kernels.ptx" "$@"; }
unchecked() { outrigger sim --no-check -- "$scratch/cuda" "$scratch/kernels.ptx" "$@"; }
peer() { oclgrind --data-races "$scratch/opencl" kernels.cl "$@"; }
native() { cargo run -q --release -p outrigger-sim --example rayon_mandelbrot "$2"; }

compare() { # SLOWER FASTER KERNEL SIDE
    rm -f "$scratch"/*.times
    for _ in $(seq "$rounds"); do
        "$1" "${@:3}" >>"$scratch/slower.times"
        "$2" "${@:3}" >>"$scratch/faster.times"
    done
    best() { sort -g "$scratch/$1.times" | awk 'NR == 1 { print $1, $2 }'; }
    echo "$3 $4 $(best slower) $(best faster)" | awk '
        ($4 - $6) ^ 2 > ($4 / 1000) ^ 2 { print $1 ": the checksums differ: " $4 " and " $6; exit 1 }
        { printf "%-11s %5d %9.3f s %9.4f s %7.1fx\n", $1, $2, $3, $5, $3 / $5 }'
}

echo "kernel       side    Oclgrind   simulator"
for workload in "saxpy 512" "mandelbrot 128" "blur 128" "matmul 96" "reduce 256" "histogram 256"; do
    # shellcheck disable=SC2086
    compare peer checked $workload
done
echo "kernel       side   unchecked       rayon"
compare unchecked native mandelbrot 1024

echo "MiB touched, of 8192 allocated; then peak MiB unchecked and checked"
for side in 256 1024 4096; do
    echo "$(unchecked saxpy $side) $(checked saxpy $side)" | awk -v side=$side '{ print side * side * 8 / 2 ^ 20, $3, $6 }'
done
