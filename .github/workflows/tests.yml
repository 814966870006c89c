name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    name: Quick tests on ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python run.py quick -q
      - run: python run.py demo --no-lpips

  full:
    name: Lint, manual and all tests
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # One test runs the examples of the first release's manual.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y poppler-utils texlive-latex-base texlive-latex-recommended
      - run: python run.py lint
      - run: python run.py docs
      - run: python run.py test -q
