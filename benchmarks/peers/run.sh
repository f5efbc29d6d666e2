#!/usr/bin/env bash
# run.sh PEER WORKLOAD: installs and builds a peer if it must, and runs it as a contestant (see ../src/protocol.rs).
# The peers need g++. ISPC comes from $ISPC or micromamba, and Halide from pip. $ISPC_TARGET overrides ISPC's target.
set -euo pipefail
cd "$(dirname "$0")"

peer=$1
tools=${OUTRIGGER_TOOLS:-$HOME/.cache/outrigger-tools}
build=$(realpath -m ../../target/peers)/$peer

stale() { # SOURCE...
    local source
    mkdir -p "$build"
    for source in "$@" protocol.h run.sh; do [[ $build/peer -nt $source ]] || return 0; done
    return 1
}

case $peer in
    rayon-native)
        RUSTFLAGS='-C target-cpu=native' cargo build -q --release -p peer-rayon --target-dir "$build"
        exec "$build/release/peer-rayon" "$2" ;;
    ispc | ispc-nofma)
        if [[ -z ${ISPC:-} ]]; then
            ISPC=$tools/ispc/bin/ispc
            [[ -x $ISPC ]] || micromamba create -y -q -p "$tools/ispc" --override-channels -c conda-forge ispc >&2
        fi
        if grep -qw avx512vl /proc/cpuinfo; then widest=avx512skx-i16x32; else widest=avx2-i32x16; fi
        options=(-O3 --pic --wno-perf "--target=${ISPC_TARGET:=$widest}")
        [[ $peer == ispc ]] || options+=(--opt=disable-fma)
        build+=-$ISPC_TARGET
        if stale kernels.ispc ispc.cpp; then
            "$ISPC" "${options[@]}" kernels.ispc -o "$build/kernels.o" -h "$build/kernels.h"
            g++ -std=c++17 -O3 -fopenmp -I"$build" ispc.cpp "$build/kernels.o" -o "$build/peer"
        fi ;;
    halide)
        # The Python package holds the C++ library too.
        [[ -d $tools/halide ]] || { python3 -m venv "$tools/halide" && "$tools/halide/bin/pip" install -q halide==21.0.0 >&2; }
        if stale halide.cpp; then
            library=$(find "$tools/halide" -name 'libHalide.so*' -print -quit)
            g++ -std=c++17 -I"${library%/*/*}/include" halide.cpp "$library" "-Wl,-rpath,${library%/*}" -o "$build/peer"
        fi ;;
    opencl | opencl-nofma)
        [[ $peer == opencl ]] && fuses=ON || fuses=OFF
        if stale opencl.cpp; then g++ -std=c++17 -O2 "-DFUSES=\"$fuses\"" opencl.cpp -lOpenCL -o "$build/peer"; fi ;;
    *) echo "run.sh: unknown peer $peer" >&2; exit 2 ;;
esac
exec "$build/peer" "$2"
