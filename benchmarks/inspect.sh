#!/usr/bin/env bash
# Compares `outrigger inspect` and `extract` with cuobjdump on one library: first the images, then time and memory.
# Usage: benchmarks/inspect.sh LIBRARY [ROUNDS]. Needs outrigger, cuobjdump and GNU time on PATH.
set -euo pipefail
library=$(realpath "${1:?name a library, such as libcublasLt.so.12}")
rounds=${2:-3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

measure() { # NAME COMMAND...
    rm -rf "$scratch/out"
    mkdir "$scratch/out"
    (cd "$scratch/out" && command time -a -o "$scratch/$1.times" -f '%e %M' "${@:2}" >/dev/null)
}

digests() {
    find "$scratch/out" \( -name '*.cubin' -o -name '*.ptx' \) -exec sha256sum {} + | cut -c1-64 | sort
}

for round in $(seq "$rounds"); do
    measure list-cuobjdump cuobjdump -all -lelf -lptx "$library"
    measure list-no-kernels outrigger inspect --no-kernels "$library"
    measure list-json outrigger inspect --json "$library"
    measure list-table outrigger inspect "$library"
    measure extract-cuobjdump cuobjdump -all -xelf all -xptx all "$library"
    ((round > 1)) || digests >"$scratch/theirs"
    measure extract-outrigger outrigger extract "$library" .
    ((round > 1)) || digests >"$scratch/ours"
done

cmp "$scratch/theirs" "$scratch/ours"
echo "$(wc -l <"$scratch/ours") images, byte for byte the same. Best of $rounds:"
best() { sort -n "$scratch/$1.times" | head -1; }
for name in list-{cuobjdump,no-kernels,json,table} extract-{cuobjdump,outrigger}; do
    echo "$name $(best "$name") $(best "${name%%-*}-cuobjdump")" |
        awk '{ printf "%-18s %6.2f s %6.1fx %6d MiB\n", $1, $2, $4 / ($2 < 0.01 ? 0.01 : $2), $3 / 1024 }'
done
