"""Builds the Debian packages of the last commit, for the majors that this system supports."""

import shutil
import sys
import tempfile
from pathlib import Path

from tools.system import CHECKOUT, JOBS, install_packages, run, run_main


def main() -> None:
    destination = Path(sys.argv[1])
    install_packages(["build-essential", "debhelper", "libicu-dev", "postgresql-server-dev-all"])
    with tempfile.TemporaryDirectory(prefix="pg_stride-") as directory:
        tree = Path(directory) / "pg-stride"
        run("git", "archive", "--prefix=pg-stride/", f"--output={tree}.tar", "HEAD", cwd=CHECKOUT)
        run("tar", "-xf", f"{tree}.tar", cwd=tree.parent)
        run("pg_buildext", "updatecontrol", cwd=tree)
        # The build's own test would create a cluster among the system's; see make test-packages.
        options = {"DEB_BUILD_OPTIONS": "nocheck noautodbgsym", "DEB_BUILD_PROFILES": "nocheck"}
        run("dpkg-buildpackage", "--build=binary", "--no-sign", JOBS, cwd=tree, env=options)

        destination.mkdir(exist_ok=True)
        for package in tree.parent.glob("*.deb"):
            print(shutil.copy(package, destination))


if __name__ == "__main__":
    run_main(main)
