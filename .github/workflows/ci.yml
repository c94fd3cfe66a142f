name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.target }}, ${{ matrix.pg }}, ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        pg: ["15", "16", "17", "18", "18-assert"]
        target: [test]
        include:
          - { runner: ubuntu-24.04, pg: "15", target: check-upstream }
          - { runner: ubuntu-24.04, pg: "18", target: check-upstream }
          - { runner: ubuntu-24.04-arm, pg: "18", target: check-upstream }
          - { runner: ubuntu-24.04, pg: "18", target: test-packages }
          - { runner: ubuntu-24.04, pg: "18", target: lint }
          - { runner: ubuntu-24.04, pg: "18-assert", target: fuzz-short }
          - { runner: ubuntu-24.04, pg: "18-assert", target: stress-short }
          - { runner: ubuntu-24.04, pg: "18", target: mutants-check }
    env:
      PG: ${{ matrix.pg }}
    steps:
      - uses: actions/checkout@v4

      - name: Install PostgreSQL and the build tools
        run: |
          sudo apt-get update
          sudo apt-get install -y postgresql-common
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          sudo apt-get install -y "postgresql-${PG%-assert}" postgresql-server-dev-all \
            bison clang-format-14 clang-tidy-14 debhelper flex libicu-dev pkg-config python3-venv
          sudo locale-gen en_US.UTF-8

      - if: matrix.target == 'lint'
        uses: conda-incubator/setup-miniconda@v3
        with:
          miniforge-version: latest

      - run: make ${{ matrix.target }}
