"""The limits that Linux's control groups set, as in a container or a Slurm job. The host's own figures hide them."""

import math
from collections.abc import Iterator
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


def core_quota() -> float:
    """How many cores' time this process may use. It is infinite if there is no quota."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        found = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(found) == 2:
            quotas.append(found[0] / found[1])
    return min(quotas)


def memory_limit() -> float:
    """How many bytes this process's group may hold. It is infinite if there is no limit."""
    limits = [math.inf]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max", group / "memory.limit_in_bytes")
    return min(limits)


def _groups(controller: str) -> Iterator[Path]:
    """This process's group and those above it, whose limits bind it too. Version 2 names no controllers."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (MOUNT / controllers / each for each in [group, *group.parents])


def _numbers(*paths: Path) -> list[int]:
    """The numbers in these files. "max" and -1 stand for no limit, and are left out."""
    return [int(word) for path in paths for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
