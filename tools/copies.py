"""Copies of the checkout, for builds that are altered on purpose."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tools.postgres import Installation
from tools.stage import workspace
from tools.system import CHECKOUT


def copy_checkout(postgres: Installation, purpose: str) -> Path:
    """Make a fresh copy, and discard what was built from the last one."""
    copy = workspace(postgres) / purpose
    for old in (copy, workspace(postgres, copy)):
        shutil.rmtree(old, ignore_errors=True)
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    return copy


def run_module(
    copy: Path, *arguments: str, quiet: bool = False
) -> subprocess.CompletedProcess[str]:
    """Run one of the harness's commands, or pytest, on the copy."""
    return subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=copy,
        env={**os.environ, "PYTHONPATH": str(copy)},
        stdout=subprocess.PIPE if quiet else None,
        stderr=subprocess.STDOUT,
        text=True,
    )
