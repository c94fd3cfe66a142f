"""Builds PostgreSQL from Debian's source packages, with assertions and its own test suites."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.system import JOBS, HarnessError, cache_root, cached, install_packages, note, run

# Each Debian release carries one major. PostgreSQL's own apt repository, if the machine uses
# it, carries them all.
_DEBIAN_SUITES = {15: ["bookworm"], 17: ["trixie"], 18: ["forky", "sid"]}
_PGDG_KEY = Path("/usr/share/postgresql-common/pgdg/apt.postgresql.org.gpg")
_BUILD_PACKAGES = ["bison", "bzip2", "flex", "gcc", "libicu-dev", "make", "perl", "pkg-config"]
_CONTRIB = [
    "amcheck",
    "auto_explain",
    "btree_gist",
    "citext",
    "pageinspect",
    "pg_buffercache",
    "pg_prewarm",
    "pg_stat_statements",
    "pg_visibility",
    "pgstattuple",
    "postgres_fdw",
]


def assertion_build(major: int) -> Path:
    """Return the prefix of a build with assertions."""
    return build(major, "assert", ["CFLAGS=-Og"])


def build(major: int, flavour: str, options: Sequence[str]) -> Path:
    """Return the prefix of a build with assertions and further options to configure."""
    name = f"{major}-{flavour}"

    def compile_into(prefix: Path) -> None:
        install_packages(_BUILD_PACKAGES)
        tree = build_tree(name)
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir(parents=True)
        (tarball,) = cached(f"downloads/{major}", lambda to: _download(major, to)).glob("*.tar.*")
        run("tar", "-xf", tarball, "--strip-components=1", "--no-same-owner", cwd=tree)

        note(f"building PostgreSQL {name}; this takes a few minutes, once")
        features = ["--enable-cassert", "--enable-debug", "--with-icu"]
        omissions = ["--without-readline", "--without-zlib"]
        run("./configure", f"--prefix={prefix}", *features, *omissions, *options, cwd=tree)
        run("make", JOBS, cwd=tree)
        for part in [".", "src/test/isolation", *(f"contrib/{module}" for module in _CONTRIB)]:
            run("make", "-C", part, "install", cwd=tree)

    return cached(f"postgres/{name}", compile_into)


def build_tree(name: str) -> Path:
    """Where a build was made; the regression and isolation suites are there."""
    return cache_root() / "source" / name


def _download(major: int, directory: Path) -> None:
    note(f"fetching the source of PostgreSQL {major}")
    failures = []
    for repository in _repositories(major):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                tarball = _apt_source(f"postgresql-{major}", repository, Path(scratch))
            except HarnessError as error:
                failures.append(str(error))
                continue
            directory.mkdir()
            shutil.move(tarball, directory)
            return
    failures.append(
        f"no apt repository of this machine has the source of PostgreSQL {major}; build it with"
        " --enable-cassert and pass PG=/path/to/pg_config"
    )
    raise HarnessError("\n".join(failures))


def _repositories(major: int) -> list[str]:
    """Addresses and suites that may have the source, on the mirrors that apt already uses."""
    if not shutil.which("apt-get"):
        return []
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    repositories = []
    for line in sorted(set(run(*listing).stdout.splitlines())):
        address, _, suite = line.partition(" ")
        if suite.endswith("-pgdg"):
            key = f"[signed-by={_PGDG_KEY}] " if _PGDG_KEY.exists() else ""
            repositories.append(key + line)
        elif address.rstrip("/").endswith("/debian"):
            repositories += [f"{address} {name}" for name in _DEBIAN_SUITES.get(major, [])]
    return list(dict.fromkeys(repositories))


def _apt_source(package: str, repository: str, scratch: Path) -> Path:
    """Download a package's upstream tarball, leaving the machine's own apt state alone."""
    (scratch / "lists/partial").mkdir(parents=True)
    (scratch / "empty").mkdir()
    (scratch / "sources.list").write_text(f"deb-src {repository} main\n")
    private = {
        "Dir::Etc::SourceList": scratch / "sources.list",
        "Dir::Etc::SourceParts": scratch / "empty",
        "Dir::State::Lists": scratch / "lists",
        "Dir::Cache": scratch,
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in private.items())]
    run(*apt, "update")
    run(*apt, "source", "--download-only", package, cwd=scratch)
    return next(scratch.glob("*.orig.tar.bz2"))
