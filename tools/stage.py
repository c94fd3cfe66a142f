"""Builds pg_stride outside the checkout and installs it in a private overlay of PostgreSQL."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.postgres import Installation
from tools.system import (
    CHECKOUT,
    JOBS,
    HarnessError,
    cache_root,
    fingerprint,
    locked,
    note,
    require_programs,
    run,
)

# PostgreSQL's own headers and conventions trip the warnings that are left out.
WARNINGS = [
    "-Wextra",
    "-Wno-unused-parameter",
    "-Wno-sign-compare",
    "-Wno-missing-field-initializers",
    "-Wno-clobbered",
]

_SOURCES = ["Makefile", "pg_stride.control", "sql/*.sql", "src/**/*.[ch]"]

# These find the installation from their own path, which they follow through symbolic links.
_COPIED_PROGRAMS = ["initdb", "pg_config", "pg_ctl", "postgres"]


def workspace(postgres: Installation, checkout: Path = CHECKOUT) -> Path:
    """The part of the cache that belongs to one checkout and one PostgreSQL."""
    return cache_root() / "checkouts" / fingerprint(checkout) / postgres.name


def stage(
    postgres: Installation, checkout: Path = CHECKOUT, cflags: Sequence[str] = ()
) -> Installation:
    """Return an overlay of `postgres` that has the checkout's pg_stride installed."""
    require_programs({"make": "make"})
    flags = ["-g", *WARNINGS, *cflags]
    if postgres.has_assertions:
        flags.append("-DSTRIDE_TEST_BUILD")
    if os.environ.get("CI"):
        flags.append("-Werror")

    directory = workspace(postgres, checkout) / fingerprint(flags, postgres.config)
    with locked(directory):
        staged = overlay(postgres, directory / "root")
        _link_sources(checkout, directory / "build")
        make = ["make", "-s", JOBS, f"PG_CONFIG={staged.pg_config}", "with_llvm=no"]
        output = run(
            *make,
            f"COPT={' '.join(flags)}",
            # An unchanged library stays in place, since a running test may be loading it.
            "INSTALL=install -C",
            "install",
            cwd=directory / "build",
            env=postgres.build_environment(),
        ).stdout
    if output:
        note(output.rstrip())
    return staged


def overlay(postgres: Installation, root: Path) -> Installation:
    """Mirror an installation under `root`, so that installing there leaves the real one alone.

    PostgreSQL is relocatable: it looks for its directories relative to the running program.
    """

    def mirrored(path: Path) -> Path:
        return root / path.relative_to("/")

    bindir, pkglibdir, sharedir = (
        Path(postgres.config[name]) for name in ("BINDIR", "PKGLIBDIR", "SHAREDIR")
    )
    if not (root / ".complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        writable = [bindir, pkglibdir, pkglibdir / "bitcode", sharedir, sharedir / "extension"]
        for directory in writable:
            mirrored(directory).mkdir(parents=True, exist_ok=True)
        for program in _COPIED_PROGRAMS:
            copy = Path(shutil.copy(bindir / program, mirrored(bindir)))
            if postgres.is_conda:
                _repoint(copy, {path: mirrored(path) for path in (pkglibdir, sharedir)})

        read_only = [postgres.config[name] for name in ("INCLUDEDIR", "PKGINCLUDEDIR", "LIBDIR")]
        for directory in [*writable, *map(Path, read_only)]:
            for entry in directory.glob("*"):
                link = mirrored(entry)
                if not os.path.lexists(link) and not entry.name.startswith("pg_stride"):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(entry)
        (root / ".complete").touch()

    mirror = Installation(postgres.name, mirrored(bindir) / "pg_config")
    if not all(
        Path(mirror.config[name]).is_relative_to(root) for name in ("PKGLIBDIR", "SHAREDIR")
    ):
        raise HarnessError(f"the PostgreSQL in {bindir} cannot be relocated to {root}")
    return mirror


def _repoint(program: Path, moves: Mapping[Path, Path]) -> None:
    """Rewrite a conda program's built-in directories, in the padding that conda keeps for that.

    Conda's own rewrite at installation is what stops PostgreSQL from relocating itself.
    """
    image = program.read_bytes()
    for old, new in moves.items():
        replacement = b"\0" + bytes(new) + b"\0"
        image = image.replace((b"\0" + bytes(old)).ljust(len(replacement), b"\0"), replacement)
    program.write_bytes(image)


def _link_sources(checkout: Path, build: Path) -> None:
    """Unlike a VPATH build, a tree of links cannot pick up objects left in the checkout."""
    for link in list(build.rglob("*")):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for pattern in _SOURCES:
        for file in checkout.glob(pattern):
            link = build / file.relative_to(checkout)
            if not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
