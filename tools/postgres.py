"""Finds or fetches a PostgreSQL installation with headers."""

import os
import platform
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tools import source
from tools.system import (
    HarnessError,
    cached,
    can_install_packages,
    fingerprint,
    install_packages,
    is_cached,
    note,
    run,
)

MAJORS = (18, 17, 16, 15)


@dataclass(frozen=True)
class Installation:
    name: str
    pg_config: Path

    @cached_property
    def config(self) -> dict[str, str]:
        """What pg_config prints, by its upper-case names."""
        lines = run(self.pg_config).stdout.splitlines()
        return {name: value for name, _, value in (line.partition(" = ") for line in lines)}

    @property
    def version(self) -> str:
        return self.config["VERSION"]

    @property
    def major(self) -> int:
        return int(re.findall(r"\d+", self.version)[0])

    @property
    def has_assertions(self) -> bool:
        return "--enable-cassert" in self.config["CONFIGURE"]

    @property
    def is_conda(self) -> bool:
        return "-conda-" in self.config["CC"]

    def program(self, name: str) -> Path:
        suites = Path(self.config["PGXS"]).parent.parent / "test"
        for directory in (suites / "regress", suites / "isolation"):
            if (directory / name).exists():
                return directory / name
        return Path(self.config["BINDIR"]) / name

    def build_environment(self) -> dict[str, str]:
        """The environment in which PGXS finds the compiler that this server was built with."""
        if not self.is_conda:
            return {}
        machine = "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"
        prefix = conda_environment("conda-compiler", f"gcc_{machine}=14", f"sysroot_{machine}=2.17")
        return {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def get(choice: str | None) -> Installation:
    """Return the installation for "18", "18-assert" or the path of a pg_config.

    With no choice, that is the newest major that is installed or can be.
    """
    if not choice:
        for major in MAJORS:
            if installation := _packaged(major):
                return installation
        raise _not_found(MAJORS[0])
    if "/" in choice:
        pg_config = Path(choice).resolve()
        return Installation(f"custom-{fingerprint(pg_config)}", pg_config)

    number, _, flavour = choice.partition("-")
    if number not in map(str, MAJORS) or flavour not in ("", "assert"):
        raise HarnessError(
            f'PG must be {MAJORS[-1]} to {MAJORS[0]}, one of those with "-assert",'
            f' or the path of a pg_config, not "{choice}"'
        )
    if flavour:
        return Installation(choice, source.assertion_build(int(number)) / "bin/pg_config")
    if installation := _packaged(int(number)):
        return installation
    raise _not_found(int(number))


def conda_environment(name: str, *packages: str) -> Path:
    def create(prefix: Path) -> None:
        conda = _conda()
        if not conda:
            raise HarnessError(f"install micromamba or conda, to fetch {' and '.join(packages)}")
        note(f"fetching {' and '.join(packages)} from conda-forge")
        run(conda, "create", "-qy", "-p", prefix, "--override-channels", "-cconda-forge", *packages)

    return cached(name, create)


def _conda() -> str | None:
    return shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")


def _packaged(major: int) -> Installation | None:
    if installation := _installed(major):
        return installation
    if is_cached(f"postgres/{major}") or _conda():
        prefix = conda_environment(f"postgres/{major}", f"postgresql={major}")
        return Installation(str(major), prefix / "bin/pg_config")
    if can_install_packages():
        run("apt-get", "update", check=False)
        if run("apt-cache", "show", *_debian_packages(major), check=False).returncode == 0:
            install_packages(_debian_packages(major))
            return _installed(major)
    return None


def _installed(major: int) -> Installation | None:
    places = [
        f"/usr/lib/postgresql/{major}/bin/pg_config",
        f"/usr/pgsql-{major}/bin/pg_config",
        shutil.which("pg_config"),
    ]
    for place in places:
        if not place or not Path(place).exists() or run(place, check=False).returncode != 0:
            continue
        found = Installation(str(major), Path(place))
        header = Path(found.config["INCLUDEDIR-SERVER"]) / "postgres.h"
        if found.major == major and header.exists() and found.program("postgres").exists():
            return found
    return None


def _debian_packages(major: int) -> list[str]:
    return [f"postgresql-{major}", f"postgresql-server-dev-{major}"]


def _not_found(major: int) -> HarnessError:
    return HarnessError(
        f"PostgreSQL {major} with its headers was not found. Do one of these:\n"
        f"  sudo apt-get install {' '.join(_debian_packages(major))}\n"
        f"  sudo dnf install postgresql{major}-server postgresql{major}-contrib"
        f" postgresql{major}-devel\n"
        "  install micromamba or conda, and it will be fetched from conda-forge\n"
        "  pass PG=/path/to/pg_config"
    )
