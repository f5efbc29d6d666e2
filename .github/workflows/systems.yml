# Builds the tool on each system, and runs the conformance suite there. `.ci/run` has all other tests.
name: systems

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, devices: "cpu,cuda" }
          - { runner: ubuntu-24.04-arm, devices: "cpu,cuda" }
          - { runner: windows-2025, devices: "cpu,cuda,dx12", graphics: dx12 }
          - { runner: macos-15, devices: "cpu,cuda,metal", graphics: metal }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      DEVICES: ${{ matrix.devices }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Install LLVM, which Rust for Windows lacks
        if: runner.os == 'Windows'
        run: choco upgrade llvm --yes --no-progress
      - name: Install LLVM, which this Rust for macOS lacks
        if: runner.os == 'macOS'
        run: |
          brew update
          brew install llvm
          echo "OUTRIGGER_LLVM=$(brew --prefix llvm)/lib/libLLVM.dylib" >>"$GITHUB_ENV"
      - name: Install the tool
        run: cargo install --locked --path crates/cargo-outrigger
      - name: Doctor
        id: doctor
        run: outrigger doctor --devices "$DEVICES"
      - name: The suite on cpu and sim
        if: ${{ !cancelled() && steps.doctor.outcome != 'skipped' }}
        run: |
          for device in cpu sim; do
            OUTRIGGER_DEVICE=$device cargo outrigger run --locked --devices "$DEVICES" -p conformance -- --large=false
          done
      - name: The suite on the system's own graphics API
        if: ${{ !cancelled() && steps.doctor.outcome != 'skipped' && matrix.graphics }}
        env:
          OUTRIGGER_DEVICE: ${{ matrix.graphics }}
        run: cargo outrigger run --locked --devices "$DEVICES" -p conformance -- --large=false
