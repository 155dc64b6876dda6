name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Installs and browsers differ from one system to another, so this runs more than the quick tests.
      - run: bin/test -m "not corpus"
        shell: bash
        env:
          PYTHON: python
          # The tests' own files are UTF-8, which is not yet the default on Windows.
          PYTHONUTF8: "1"

  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        with:
          models: examples/small_cnn.vgf
          target: examples/device.toml
          baseline: tests/data/small_cnn_int8.tosa
