"""Checks the layers and the formatting, and runs the static analysers."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import postgres
from tools.system import CHECKOUT, require_programs, run, run_main

# Other versions format differently.
CLANG_FORMAT = "clang-format-14"
CLANG_TIDY = "clang-tidy-14"


def main() -> int:
    parser = argparse.ArgumentParser(prog="lint", description=__doc__)
    parser.add_argument("--format", action="store_true", help="only rewrite the formatting")
    rewrite = parser.parse_args().format

    require_programs({CLANG_FORMAT: CLANG_FORMAT})
    files = [*CHECKOUT.glob("src/**/*.[ch]"), *CHECKOUT.glob("test/*/*.c")]
    sources = sorted(file.relative_to(CHECKOUT) for file in files)
    if rewrite:
        run(CLANG_FORMAT, "-i", *sources, cwd=CHECKOUT)
        run("ruff", "check", "--select=I", "--fix-only", cwd=CHECKOUT)
        run("ruff", "format", cwd=CHECKOUT)
        return 0

    checks = _checks(sources)
    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda words: run(*words, cwd=CHECKOUT, check=False), checks.values())
        for name, result in zip(checks, results, strict=True):
            if result.returncode != 0:
                print(f"{name} failed:\n{result.stdout}", flush=True)
                failed += 1
    print(f"{len(checks) - failed} passed, {failed} failed")
    return 1 if failed else 0


def _checks(sources: list[Path]) -> dict[str, list[str | Path]]:
    require_programs({CLANG_TIDY: CLANG_TIDY})
    linters = postgres.conda_environment("linters", "actionlint", "shellcheck") / "bin"
    # Assertions tell the analyser what cannot happen.
    headers = postgres.get("18-assert").config["INCLUDEDIR-SERVER"]
    flags = ["-Isrc", f"-isystem{headers}", "-D_GNU_SOURCE", "-DSTRIDE_TEST_BUILD"]
    return {
        "layers": [sys.executable, "-m", "tools.layers"],
        "mypy": ["mypy"],
        "ruff check": ["ruff", "check", "--output-format=concise"],
        "ruff format": ["ruff", "format", "--diff"],
        "actionlint": [linters / "actionlint", f"-shellcheck={linters}/shellcheck"],
        "shellcheck": [linters / "shellcheck", ".ci/run", "tools/python"],
        "clang-format": [CLANG_FORMAT, "--dry-run", "--Werror", *sources],
        **{
            f"clang-tidy {file}": [CLANG_TIDY, "--quiet", file, "--", *flags]
            for file in sources
            if file.suffix == ".c"
        },
    }


if __name__ == "__main__":
    run_main(main)
