#!/usr/bin/env bash
# Compares the example `smollm` on `cpu` with candle: the greedy tokens for three prompts, and the speed. With a GGUF file of
# the same weights, it also times llama.cpp's `llama-bench`. docs/batches.md gives the method.
set -euo pipefail
folder=$(realpath "${1:?usage: model.sh FOLDER [GGUF]}")
gguf=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."

threads=$(nproc)
count=64
export RAYON_NUM_THREADS=$threads OUTRIGGER_DEVICE=cpu
cargo run -q -p cargo-outrigger --bin outrigger -- build -q --release -p smollm --features chat --bin smollm
ours=target/outrigger/$(rustc --print host-tuple)/release/smollm
RUSTFLAGS="-C target-cpu=native" cargo build -q --release --locked --manifest-path benchmarks/peers/candle/Cargo.toml --target-dir target/candle
candle=target/candle/release/candle-peer

status=0
echo "| Prompt | Tokens | Outrigger | candle, f32 | candle, f16 | llama.cpp |"
echo "| --- | --- | ---: | ---: | ---: | ---: |"
for prompt in "Why is the sky blue?" "Write a Rust function that reverses a string." "Name three rivers in Europe, and where they end."; do
    mapfile -t own < <("$ours" --model "$folder" --numbers -n $count "$prompt" 2>&1)
    read -ra tokens <<<"${own[0]}"
    mapfile -t exact < <($candle "$folder" f32 $count "${tokens[@]}")
    mapfile -t narrow < <($candle "$folder" f16 $count "${tokens[@]}")
    verdict=equal
    [[ ${own[1]} == "${exact[0]}" ]] || verdict=DIFFERENT status=1
    llama=
    if [[ $gguf ]]; then
        llama=$(llama-bench -m "$gguf" -t "$threads" -p 0 -d ${#tokens[@]} -n $count -r 1 -o jsonl 2>/dev/null | sed -E 's/.*"avg_ts": *([0-9]+\.[0-9]).*/\1/')
    fi
    echo "| $prompt | $verdict | ${own[2]%% *} | ${exact[1]} | ${narrow[1]} | $llama |"
done
exit $status
