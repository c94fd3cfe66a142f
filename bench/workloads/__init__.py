"""Each module here is a group of workloads, which it lists in WORKLOADS.

A module's docstring is the heading and the text of its section of docs/benchmarks.md. One that
sets `BY_REQUEST = True` runs only when it is named.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bench.workload import Workload
from tools.system import HarnessError


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    text: str
    by_request: bool
    workloads: Sequence[Workload]


def groups() -> list[Group]:
    found = []
    for entry in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{entry.name}")
        name = entry.name.replace("_", "-")
        title, _, text = (module.__doc__ or name).partition("\n")
        by_request = getattr(module, "BY_REQUEST", False)
        found.append(Group(name, title.rstrip("."), text.strip(), by_request, module.WORKLOADS))
    return found


def select(patterns: Sequence[str]) -> list[tuple[Group, Workload]]:
    """The workloads whose name or group matches a shell pattern; with none, the default ones."""
    everything = [(group, workload) for group in groups() for workload in group.workloads]
    if not patterns:
        return [(group, workload) for group, workload in everything if not group.by_request]

    selected: dict[str, tuple[Group, Workload]] = {}
    for pattern in patterns:
        matches = {
            workload.name: (group, workload)
            for group, workload in everything
            if fnmatchcase(workload.name, pattern) or pattern == group.name
        }
        if not matches:
            raise HarnessError(f'no workload or group is named "{pattern}"; --list shows them')
        selected.update(matches)
    return list(selected.values())
