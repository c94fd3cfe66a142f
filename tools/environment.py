"""Makes the Python environment for a requirements file and prints its path.

This runs before any package is installed, so it may use only the standard library.
"""

import importlib.util
import sys
from pathlib import Path

from tools.system import CHECKOUT, cached, fingerprint, install_packages, note, run, run_main


def environment(requirements: Path) -> Path:
    def create(directory: Path) -> None:
        if importlib.util.find_spec("ensurepip") is None:
            install_packages(["python3-venv"])
        note(f"installing the Python packages of {requirements.name}")
        run(sys.executable, "-m", "venv", directory)
        run(directory / "bin/python", "-m", "pip", "install", "-r", requirements)

    contents = [file.read_text() for file in (CHECKOUT / "requirements.txt", requirements)]
    return cached(f"python/{fingerprint(sys.base_prefix, sys.version, contents)}", create)


if __name__ == "__main__":
    run_main(lambda: print(environment(CHECKOUT / sys.argv[1])))
