"""Servers that preload another extension beside pg_stride."""

import os
import shutil
from pathlib import Path

import pytest

from tools import postgres as installations
from tools.server import throwaway_server
from tools.system import cached, run

# Where the other library stands in shared_preload_libraries. The later one's hooks run first.
BEFORE, AFTER = LOAD_ORDERS = ("loaded-before", "loaded-after")


def preloading(library, order):
    libraries = [library, "pg_stride"] if order == BEFORE else ["pg_stride", library]
    return {"shared_preload_libraries": ",".join(map(str, libraries))}


def server_beside(postgres, library, order, settings=None):
    """A throwaway server. As a file's own shared_server, it serves all the usual fixtures."""
    chosen = {"autovacuum": "off", **preloading(library, order), **(settings or {})}
    return throwaway_server(postgres, chosen)


def require_installed(config, name):
    """Skip unless an extension is installed. Link it into the overlay, which may be older."""
    libraries, scripts = _directories(installations.get(config.getoption("--pg")))
    if not (scripts / f"{name}.control").exists():
        pytest.skip(f"{name} is not installed in {scripts}")
    _link_into(config.staged, libraries.glob(f"{name}*"), scripts.glob(f"{name}*"))


def unpack_debian_packages(*packages):
    """Unpack them together in the cache, without installing them. Return their /usr."""

    def unpack(directory):
        directory.mkdir()
        run("apt-get", "download", *packages, cwd=directory)
        for archive in directory.glob("*.deb"):
            run("dpkg-deb", "--extract", archive, directory)

    return cached(f"extensions/{packages[0]}", unpack) / "usr"


def add_debian_extension(postgres, name):
    """Unpack Debian's build of an extension, and link it into the private overlay."""
    package = f"postgresql-{postgres.major}-{name}"
    is_debians = "--with-extra-version= (Debian" in postgres.config["CONFIGURE"]
    if not is_debians or not shutil.which("apt-get"):
        pytest.skip(f"{package} fits only Debian's own PostgreSQL")

    unpacked = unpack_debian_packages(package)
    _link_into(
        postgres,
        (unpacked / f"lib/postgresql/{postgres.major}/lib").iterdir(),
        (unpacked / f"share/postgresql/{postgres.major}/extension").iterdir(),
    )


def _directories(postgres):
    return Path(postgres.config["PKGLIBDIR"]), Path(postgres.config["SHAREDIR"], "extension")


def _link_into(overlay, libraries, scripts):
    for directory, files in zip(_directories(overlay), (libraries, scripts), strict=True):
        for file in files:
            if not os.path.lexists(directory / file.name):
                (directory / file.name).symlink_to(file)
