"""The machine: the cache directory, commands, system packages and the server's account."""

import fcntl
import hashlib
import os
import pwd
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parent.parent
IS_ROOT = os.geteuid() == 0
JOBS = f"-j{os.cpu_count() or 1}"

# PostgreSQL refuses to run as root.
_SERVER_ACCOUNT = pwd.getpwnam("nobody") if IS_ROOT else None

# A calling make or a user's own PG* settings must not reach our builds or aim our clients.
_FOREIGN_VARIABLES = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "MAKEOVERRIDES", "DESTDIR", "PG_CONFIG")


class HarnessError(Exception):
    """A failure whose message tells the user all there is to know."""


def forget_foreign_environment() -> None:
    for name in list(os.environ):
        if name in _FOREIGN_VARIABLES or (name.startswith("PG") and "_" not in name):
            del os.environ[name]
    os.umask(0o022)


def run_main(main: Callable[[], int | None]) -> NoReturn:
    """Run a command's main function, unwinding it on a signal so that its servers stop."""
    forget_foreign_environment()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        note("interrupted")
        sys.exit(130)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def cache_root() -> Path:
    if chosen := os.environ.get("PG_STRIDE_CACHE"):
        return Path(chosen).resolve()
    if IS_ROOT:
        # The server's account cannot read root's home.
        return Path("/var/cache/pg_stride")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pg_stride"


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep other harness processes away from a directory of the cache."""
    lock = cache_root() / "locks" / "-".join(directory.relative_to(cache_root()).parts)
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"waiting for another process to finish with {directory}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Return a directory of the cache, which `make` creates unless it once did so to the end."""
    directory = cache_root() / name
    if not is_cached(name):
        with locked(directory):
            if not is_cached(name):
                shutil.rmtree(directory, ignore_errors=True)
                directory.parent.mkdir(parents=True, exist_ok=True)
                make(directory)
                (directory / ".complete").touch()
    return directory


def is_cached(name: str) -> bool:
    return (cache_root() / name / ".complete").exists()


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    as_server: bool = False,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run a command quietly. Its errors are merged into stdout, and shown if it fails."""
    words = [str(word) for word in command]
    account = _SERVER_ACCOUNT if as_server else None
    try:
        result = subprocess.run(
            words,
            cwd=cwd or ("/" if account else None),
            env={**os.environ, **(env or {})},
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            user=account.pw_uid if account else None,
            group=account.pw_gid if account else None,
            extra_groups=[] if account else None,
        )
    except OSError as error:
        hint = (
            f"; set PG_STRIDE_CACHE to a place that {account.pw_name} can read" if account else ""
        )
        raise HarnessError(f"cannot run {words[0]}: {error.strerror}{hint}") from error
    if check and result.returncode != 0:
        raise HarnessError(f"{shlex.join(words)} failed:\n{result.stdout[-20000:]}")
    return result


def make_server_directory(directory: Path) -> None:
    """Create a directory that only the server's account, and root, may enter."""
    directory.mkdir(parents=True, exist_ok=True)
    directory.chmod(0o700)
    if _SERVER_ACCOUNT:
        os.chown(directory, _SERVER_ACCOUNT.pw_uid, _SERVER_ACCOUNT.pw_gid)


def can_install_packages() -> bool:
    return IS_ROOT and shutil.which("apt-get") is not None


def install_packages(packages: Sequence[str]) -> None:
    """Install the Debian packages that are missing, or say how to."""
    missing = [package for package in packages if not _is_installed(package)]
    if not missing:
        return
    if not can_install_packages():
        raise HarnessError(
            "some packages are missing; on Debian or Ubuntu, run:\n"
            f"  sudo apt-get install {' '.join(missing)}"
        )
    note(f"installing {', '.join(missing)}")
    with locked(cache_root() / "apt"):
        # One unreachable repository does not matter if the install then works.
        run("apt-get", "update", check=False)
        quiet = {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "-y", "--no-install-recommends", *missing, env=quiet)


def require_programs(packages_by_program: Mapping[str, str]) -> None:
    install_packages(
        [package for program, package in packages_by_program.items() if not shutil.which(program)]
    )


def _is_installed(package: str) -> bool:
    if not shutil.which("dpkg-query"):
        return False
    status = run("dpkg-query", "-W", "-f=${db:Status-Status}", package, check=False)
    return status.stdout == "installed"
