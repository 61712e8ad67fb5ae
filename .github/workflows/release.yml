# A tag such as v0.1.0 makes a draft release with an archive and a wheel for each platform.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        include:
          # The musl builds are static, so their wheels suit glibc systems too.
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl, tags: --compatibility manylinux2014 musllinux_1_1 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, tags: --compatibility manylinux2014 musllinux_1_1 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, tags: "" }
          - { os: macos-15, target: aarch64-apple-darwin, tags: "" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" && rustup default stable
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -qq -y musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - name: Build the wheel
        run: |
          python3 -m venv target/python
          target/python/bin/pip install 'maturin>=1.9,<2'
          target/python/bin/maturin build --release --target "$TARGET" --out dist ${{ matrix.tags }}
      - name: Install it, and play the demo
        run: |
          target/python/bin/pip install dist/*.whl
          test "$(target/python/bin/esclusa --version)" = "esclusa ${GITHUB_REF_NAME#v}"
          target/python/bin/esclusa demo
      - name: Make the archive
        run: |
          name="esclusa-$GITHUB_REF_NAME-$TARGET"
          mkdir "$name"
          cp target/python/bin/esclusa README.md LICENSE-* esclusa.schema.json "$name"
          "$name/esclusa" man --into "$name/man"
          tar czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    needs: [checks, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum ./*.whl ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
