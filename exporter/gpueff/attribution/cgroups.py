"""What a process's cgroups say about who started it."""

from __future__ import annotations

import re
from typing import NamedTuple

# systemd's driver writes the UID with underscores. A static pod's is a plain hash.
_POD = re.compile(
    r"[/-]pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:\.slice)?(?=[/:]|$)"
)
_SLURM_V1 = re.compile(r"/slurm[^/]*/uid_([0-9]+)/job_([0-9]+)(?:/|$)")
_SLURM_V2 = re.compile(r"slurmstepd\.scope/job_([0-9]+)(?:/|$)")
_CONTAINER = re.compile(r"[0-9a-f]{64}")
# Users may name cgroups below their own as they please, such as after somebody else's job.
_USER_MANAGED = re.compile(r"(/user@[0-9]+\.service)/.*")


class Origin(NamedTuple):
    pod_uid: str = ""
    job: str = ""
    # Only cgroup v1 names the job's user.
    job_uid: int | None = None
    # Started by Slurm, though the path may name no job.
    under_slurm: bool = False
    in_container: bool = False
    in_login_session: bool = False
    # The paths say nothing at all.
    unknown: bool = False


def parse_cgroups(text: str) -> Origin:
    """Reads /proc/PID/cgroup, v1 or v2, also as seen from inside another cgroup namespace."""
    paths = [line.split(":", 2)[-1] for line in text.splitlines()]
    in_container = any(_CONTAINER.search(path) for path in paths)
    paths = [_USER_MANAGED.sub(r"\1", path) for path in paths]
    pod, v1, v2 = (_first(pattern, paths) for pattern in (_POD, _SLURM_V1, _SLURM_V2))
    return Origin(
        pod_uid=pod[1].replace("_", "-") if pod else "",
        job=v1[2] if v1 else v2[1] if v2 else "",
        job_uid=int(v1[1]) if v1 else None,
        under_slurm=any("slurm" in path for path in paths),
        in_container=in_container,
        in_login_session=any("/user.slice/" in path for path in paths),
        unknown=all(set(path) <= {"/", "."} for path in paths),
    )


def _first(pattern: re.Pattern[str], paths: list[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.search, paths)), None)
