#!/usr/bin/env bash
# Times the making of device code for a program of 20 loops and one of 200, then after an edit to one loop.
# Usage: [ROUNDS=3] benchmarks/loops.sh [ARGUMENTS of `outrigger build`]. Needs outrigger on PATH.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
rounds=${ROUNDS:-3}
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repository/target}
cd "$project"
mkdir src
cp "$repository/Cargo.lock" .
cat >Cargo.toml <<END
package = { name = "loops", edition = "2024" }
dependencies.outrigger = { path = "$repository/crates/outrigger", default-features = false }
profile.dev.debug = "line-tables-only"
END

# No two loops are alike, within a program or between runs, so none comes from the cache.
generate() { # COUNT
    local salt=$SRANDOM
    for n in $(seq "$1"); do
        echo "fn step_$n(dev: &outrigger::Device, x: &[f32], y: &mut [f32]) {
            dev.for_each(y, |i, y| {
                let near = x[i.saturating_sub($n)] + x[(i + $n) % x.len()];
                *y = (0..$n % 7 + 2).fold(*y, |y, k| (y * near + x[k]).abs().sqrt()).min($salt.0);
            }).unwrap();
        }"
    done
    echo "fn main() { let (dev, x, mut y) = (outrigger::Device::open().unwrap(), vec![1.0; 999], vec![0.0; 999]);"
    seq -f 'step_%g(&dev, &x, &mut y);' "$1"
    echo 'println!("{}", y[0]); }'
}

build() {
    outrigger build --quiet "$@"
    cat "$CARGO_TARGET_DIR/outrigger/reports/loops.txt"
}

for _ in $(seq "$rounds"); do
    for count in 20 200; do
        generate $count >src/main.rs
        build "$@" >>$count.times
    done
done
echo "Best of $rounds:"
for count in 20 200; do sort -n -k7 $count.times | head -1; done |
    awk '{ print; busy[NR] = $7 } END { printf "200 loops take %.1fx the processor time of 20\n", busy[2] / busy[1] }'
sed -i 's/saturating_sub(77)/saturating_sub(1077)/' src/main.rs
echo "After an edit to one loop: $(build "$@")"
