# A tag such as v0.2.0 makes a draft release with binaries and wheels. Nothing is published to a registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-22.04, platform: linux-x86_64}
          - {runner: ubuntu-22.04-arm, platform: linux-aarch64}
          - {runner: macos-14, platform: macos-aarch64}
          - {runner: windows-2022, platform: windows-x86_64}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked
      - name: Run a job, and resume it
        run: |
          for _ in first again; do
            target/release/kernelflow monitor examples/data/weather.csv --value temp --state target/state -o target/scores.csv
          done
          target/release/kernelflow state target/state
      - name: Pack the binary
        run: |
          name=kernelflow-${{ matrix.platform }}
          mkdir dist "$name"
          cp -R LICENSE-* README.md docs examples "$name"
          cargo install --locked --path . --root "$name" --no-track
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
          rust-toolchain: "1.95"
      - name: Use the wheel outside the checkout
        run: |
          python -m pip install dist/*.whl numpy
          cd "$RUNNER_TEMP"
          python -c "import kernelflow, numpy; print(kernelflow.forecast(numpy.arange(50.0), emit='last'))"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: dist
      - name: Make the draft
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz *.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
