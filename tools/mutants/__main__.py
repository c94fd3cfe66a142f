"""Removes each safety check in turn from a copy of the source, and expects a test to fail."""

import argparse
import ast
import os
from collections.abc import Iterator
from pathlib import Path

from tools import postgres
from tools.copies import copy_checkout, run_module
from tools.mutants import catalog, foreign_keys, inserts, measuring, short_statements
from tools.mutants.mutant import Mutant
from tools.postgres import MAJORS
from tools.system import CHECKOUT, HarnessError, note, run_main

MUTANTS = (
    catalog.MUTANTS
    | inserts.MUTANTS
    | foreign_keys.MUTANTS
    | short_statements.MUTANTS
    | measuring.MUTANTS
)

_TESTS_FAILED = 1
_CAUGHT = "caught by"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(MUTANTS)}")
    parser.add_argument("--pg", help="18-assert or another build with assertions")
    parser.add_argument(
        "--check", action="store_true", help="only check that each applies and that its test exists"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MUTANTS):
        parser.error(f"no mutant is named {unknown.pop()}")
    chosen = {name: MUTANTS[name] for name in arguments.names or MUTANTS}
    faults = [f"{name}: {fault}" for name in chosen for fault in faults_of(chosen[name], CHECKOUT)]
    if faults:
        raise HarnessError("\n  ".join(["some mutants are out of date:", *faults]))
    if arguments.check:
        print(f"{len(chosen)} mutants apply, and their tests exist")
        return 0

    # A removed check can leave a variable unused, which must not be an error.
    os.environ.pop("CI", None)
    choice = arguments.pg or f"{MAJORS[0]}-assert"
    copy = copy_checkout(postgres.get(choice), "mutants")
    note("running the tests on the unchanged source")
    if _tests_fail(copy, choice, *{mutant.test for mutant in chosen.values()}):
        raise HarnessError("the tests fail without any mutation")

    caught = 0
    for name, mutant in chosen.items():
        try:
            outcome = _CAUGHT if _is_caught(copy, choice, mutant) else "SURVIVED"
        except HarnessError as error:
            note(str(error))
            outcome = "NOT TRIED"
        caught += outcome == _CAUGHT
        print(f"{name:28} {outcome:9} {mutant.test}", flush=True)
    print(f"{caught} of {len(chosen)} caught")
    return int(caught < len(chosen))


def faults_of(mutant: Mutant, checkout: Path) -> Iterator[str]:
    """Why a mutant could not be tried. Nothing is built, so this needs no PostgreSQL."""
    try:
        mutant.apply_to(checkout)
    except FileNotFoundError:
        yield f"there is no file {mutant.file}"
    except HarnessError as error:
        yield str(error)
    if not has_test(checkout, mutant.test):
        yield f"there is no test {mutant.test}"


def has_test(checkout: Path, test: str) -> bool:
    file, *names = test.partition("[")[0].split("::")
    path = checkout / "test" / file
    if not path.is_file():
        return False
    body = ast.parse(path.read_text()).body
    for name in names:
        scopes = {n.name: n.body for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        if name not in scopes:
            return False
        body = scopes[name]
    return True


def _is_caught(copy: Path, choice: str, mutant: Mutant) -> bool:
    file = copy / mutant.file
    original = file.read_text()
    file.write_text(mutant.apply_to(copy))
    try:
        return _tests_fail(copy, choice, mutant.test)
    finally:
        file.write_text(original)


def _tests_fail(copy: Path, choice: str, *tests: str) -> bool:
    paths = (f"test/{test}" for test in sorted(tests))
    result = run_module(copy, "pytest", "-qx", f"--pg={choice}", *paths, quiet=True)
    if result.returncode > _TESTS_FAILED:
        raise HarnessError(f"the tests did not run:\n{result.stdout}")
    return result.returncode == _TESTS_FAILED


if __name__ == "__main__":
    run_main(main)
