"""Running something in the background, and waiting for it or for a condition."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from support.queries import rows


def wait_until(condition, timeout=30):
    """Poll a function until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out waiting for a condition"
        time.sleep(0.01)
    return result


@contextmanager
def in_background(function, *arguments):
    """Yield the call's future. The end of the block waits for it."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(function, *arguments)


def waits_for(db, other, future):
    """Wait until the other connection blocks, and return on what; or None if it finishes."""
    event = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s AND wait_event_type = ANY (%s)"
    arguments = [other.info.backend_pid, ["Lock", "BufferPin"]]
    found = wait_until(lambda: future.done() or rows(db, event, arguments))
    return None if found is True else found[0][0]
