"""The archive, the Debian package and a clone each install elsewhere and accelerate a query."""

import json
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.oracles import assert_same_rows
from support.queries import installed_version
from support.tables import create_primary_keys
from tools import postgres as installations
from tools.server import throwaway_server
from tools.stage import overlay
from tools.system import CHECKOUT, JOBS, install_packages, run

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

RELEASE = json.loads((CHECKOUT / "META.json").read_text())["version"]


@pytest.fixture
def elsewhere():
    """Unlike tmp_path, a directory that the server's account can read."""
    with tempfile.TemporaryDirectory(prefix="pg_stride-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture
def bare(request, elsewhere):
    """A PostgreSQL without pg_stride."""
    return overlay(installations.get(request.config.getoption("--pg")), elsewhere / "root")


def pgxs(postgres, directory, *arguments, env=None):
    """Run make where any use of Python fails."""
    traps = directory.parent / "no-python"
    traps.mkdir(exist_ok=True)
    for name in ("python", "python3"):
        if not (traps / name).exists():
            (traps / name).symlink_to(shutil.which("false"))
    path = postgres.build_environment().get("PATH", os.environ["PATH"])
    options = [f"PG_CONFIG={postgres.pg_config}", "with_llvm=no"]
    environment = {**(env or {}), "PATH": f"{traps}:{path}"}
    return run("make", *options, *arguments, cwd=directory, env=environment).stdout


def assert_accelerates(server):
    with server.connect() as db:
        db.execute("CREATE EXTENSION pg_stride")
        assert RELEASE.startswith(installed_version(db))
        create_primary_keys(db)
        assert assert_same_rows(db, "SELECT k FROM t WHERE k = 4321") == [("4321",)]


def test_archive_and_the_standard_targets(bare, elsewhere):
    run("make", "-f", CHECKOUT / "Makefile", "dist", cwd=elsewhere)
    with zipfile.ZipFile(elsewhere / f"dist/pg_stride-{RELEASE}.zip") as archive:
        archive.extractall(elsewhere)
    tree = elsewhere / f"pg_stride-{RELEASE}"
    unpacked = set(tree.rglob("*"))
    provided = json.loads((tree / "META.json").read_text())["provides"]["pg_stride"]
    assert (tree / provided["file"]).exists()

    pgxs(bare, tree, JOBS)
    pgxs(bare, tree, "install")
    with throwaway_server(bare) as server:
        assert_accelerates(server)
        assert "tests passed" in pgxs(bare, tree, "installcheck", env=server.client_environment)

    pgxs(bare, tree, "uninstall", "clean")
    assert not list((elsewhere / "root").rglob("pg_stride[.-]*"))
    assert set(tree.rglob("*")) == unpacked


def test_clone_built_outside_its_tree(bare, elsewhere):
    run("git", "clone", CHECKOUT.as_uri(), elsewhere / "clone")
    build = elsewhere / "build"
    build.mkdir()
    pgxs(bare, build, JOBS, "-f", "../clone/Makefile", "install")
    with throwaway_server(bare) as server:
        assert_accelerates(server)


@pytest.mark.skipif(not shutil.which("dpkg"), reason="needs Debian or a relative")
def test_debian_package(elsewhere):
    run("make", "-f", CHECKOUT / "Makefile", "deb", cwd=elsewhere)
    package = max((elsewhere / "dist").glob(f"postgresql-*-pg-stride_{RELEASE}-*.deb"))
    major = package.name.split("-")[1]
    assert f"postgresql-{major}" in run("dpkg-deb", "--field", package, "Depends").stdout
    for each in (elsewhere / "dist").glob("*.deb"):
        depends = run("dpkg-deb", "--field", each, "Depends").stdout
        assert ("libicu" in depends) == each.name.startswith("postgresql-15-"), depends

    install_packages([f"postgresql-{major}"])
    system = installations.get(f"/usr/lib/postgresql/{major}/bin/pg_config")
    installed = overlay(system, elsewhere / "root")
    run("dpkg-deb", "--extract", package, elsewhere / "root")
    with throwaway_server(installed) as server:
        assert_accelerates(server)


@pytest.mark.parametrize("number", [140012, 190000])
def test_another_major_is_refused(number):
    header = CHECKOUT / "src/compat/version.h"
    result = run("cc", "-E", f"-DPG_VERSION_NUM={number}", header, check=False)
    assert result.returncode != 0
    assert "pg_stride supports PostgreSQL 15, 16, 17 and 18" in result.stdout
