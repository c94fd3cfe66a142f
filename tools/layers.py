"""Checks that the C sources keep to the layers in the table of src/README.md."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

from tools.system import CHECKOUT, run_main

# The text of each file without its comments, by its path below src/.
Sources = Mapping[PurePosixPath, str]

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'^#\s*include "(.+)"', re.MULTILINE)
_DECLARED_FUNCTION = re.compile(r"^extern [^;=]*?\b(stride_\w+)\(", re.MULTILINE)
_HOOK_ASSIGNMENT = re.compile(r"\b\w+_hook\s*=[^=]")


def violations(src: Path) -> list[str]:
    sources = {
        PurePosixPath(file.relative_to(src)): _COMMENT.sub("", file.read_text())
        for file in sorted(src.glob("**/*.[ch]"))
    }
    rows = _rows_by_folder((src / "README.md").read_text())
    folders = {file.parent for file in sources}
    if folders != rows.keys():
        return [
            f"{folder}/ is {'missing from' if folder in folders else 'empty, but in'} the table"
            for folder in sorted(folders ^ rows.keys())
        ]
    return [*_upward_includes(sources, rows), *_cycles(sources), *_misplaced_code(sources)]


def _rows_by_folder(readme: str) -> dict[PurePosixPath, int]:
    cells = re.findall(r"^\| (`[^|]*/`) \|", readme, re.MULTILINE)
    return {
        PurePosixPath(folder): row
        for row, cell in enumerate(cells)
        for folder in re.findall(r"`(.+?)`", cell)
    }


def _includes(sources: Sources) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
    """Each file with each of our headers that it includes, found as the compiler would."""
    for file, text in sources.items():
        for name in _INCLUDE.findall(text):
            places = (PurePosixPath(posixpath.normpath(file.parent / name)), PurePosixPath(name))
            if header := next((place for place in places if place in sources), None):
                yield file, header


def _upward_includes(sources: Sources, rows: Mapping[PurePosixPath, int]) -> Iterator[str]:
    for file, header in _includes(sources):
        if header.parent != file.parent and rows[header.parent] <= rows[file.parent]:
            yield f"{file} includes {header}, which is not in a lower layer"


def _cycles(sources: Sources) -> Iterator[str]:
    modules: dict[str, set[str]] = defaultdict(set)
    for file, header in _includes(sources):
        if header.parent == file.parent and header.stem != file.stem:
            modules[str(file.with_suffix(""))].add(str(header.with_suffix("")))
    try:
        TopologicalSorter(modules).prepare()
    except CycleError as error:
        yield f"these include one another: {', '.join(sorted(set(error.args[1])))}"


def _misplaced_code(sources: Sources) -> Iterator[str]:
    for file, text in sources.items():
        # Otherwise a call could go upwards with no include to show it.
        module = sources.get(file.with_suffix(".c"), "")
        for function in _DECLARED_FUNCTION.findall(text):
            if not re.search(rf"^{function}\(", module, re.MULTILINE):
                yield f"{file} declares {function}, which {file.stem}.c does not define"
        if _HOOK_ASSIGNMENT.search(text) and str(file) != "hooks.c":
            yield f"{file} installs a hook, which only hooks.c may do"
        if "PG_VERSION_NUM" in text and str(file.parent) != "compat":
            yield f"{file} tests PG_VERSION_NUM, which only compat/ may do"


def main() -> int:
    found = violations(CHECKOUT / "src")
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    run_main(main)
