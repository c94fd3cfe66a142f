"""Building test/hook_trace, which stands in for another extension."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tools.stage import WARNINGS
from tools.system import CHECKOUT, run


@contextmanager
def built_hook_trace(postgres):
    """Yield the library, built for a server in a directory that its account can read."""
    with tempfile.TemporaryDirectory(prefix="pg_stride-") as name:
        directory = Path(name)
        directory.chmod(0o755)
        for file in ("Makefile", "hook_trace.c"):
            shutil.copy(CHECKOUT / "test/hook_trace" / file, directory)
        options = [f"PG_CONFIG={postgres.pg_config}", "with_llvm=no", f"COPT={' '.join(WARNINGS)}"]
        run("make", *options, cwd=directory, env=postgres.build_environment())
        yield directory / "hook_trace"
