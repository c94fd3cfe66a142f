"""Runs the tests, the fuzzer and the stress test with pg_stride built under ASan and UBSan.

Only the extension is instrumented. Its first fault aborts the backend, which fails the run.
"""

import argparse
import os
import shlex
from pathlib import Path

from tools import postgres
from tools.copies import copy_checkout, run_module
from tools.postgres import MAJORS, Installation
from tools.stage import stage
from tools.system import HarnessError, note, run, run_main

_FLAGS = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"

_OPTIONS = {
    # PostgreSQL frees nothing at exit, and measures its stack by the addresses of locals.
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0",
    "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1",
}

_STEPS = {
    "fuzz": ["tools.fuzz", "--queries=30000"],
    "stress": ["tools.stress", "--seconds=10"],
    "test": ["pytest", "-q"],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"some of: {', '.join(_STEPS)}")
    parser.add_argument("--pg", help="18, 18-assert or the path of a pg_config")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(_STEPS):
        parser.error(f"no step is named {unknown.pop()}; choose from {', '.join(_STEPS)}")
    choice = arguments.pg or f"{MAJORS[0]}-assert"

    installation = postgres.get(choice)
    copy = copy_checkout(installation, "sanitized")
    # PGXS adds this to the compiler's flags and the linker's.
    os.environ["PROFILE"] = _FLAGS
    _preload_runtime(stage(installation, copy))

    steps = arguments.steps or list(_STEPS)
    failed = [
        step for step in steps if run_module(copy, *_STEPS[step], f"--pg={choice}").returncode
    ]
    note(f"failed: {', '.join(failed)}" if failed else "the sanitizers reported nothing")
    return int(bool(failed))


def _preload_runtime(staged: Installation) -> None:
    """ASan's runtime must be a process's first library, so the overlay's pg_ctl gets a wrapper."""
    library = Path(staged.config["PKGLIBDIR"]) / "pg_stride.so"
    if not all(name in library.read_bytes() for name in (b"__asan_report", b"__ubsan_handle")):
        raise HarnessError(f"{library} was not instrumented")
    compiler = staged.config["CC"].split()[0]
    found = run(compiler, "-print-file-name=libasan.so", env=staged.build_environment())
    variables = {**_OPTIONS, "LD_PRELOAD": found.stdout.strip()}

    pg_ctl = staged.program("pg_ctl")
    real = pg_ctl.rename(pg_ctl.with_suffix(".real"))
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), str(real)]
    pg_ctl.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    pg_ctl.chmod(0o755)


if __name__ == "__main__":
    run_main(main)
