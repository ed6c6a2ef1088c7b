"""The little that is kept of a Pod and of a ResourceSlice."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from gpueff.attribution.owners import Owner, owner_of

DRA_DRIVER = "gpu.nvidia.com"
POD_PATHS = ("/api/v1/pods",)
SLICE_PATHS = tuple(
    f"/apis/resource.k8s.io/{version}/resourceslices" for version in ("v1", "v1beta2", "v1beta1")
)


class Pod(NamedTuple):
    namespace: str
    name: str
    # As its cgroup spells it.
    uid: str
    owner: Owner
    labels: Mapping[str, str]
    finished: bool
    # Its only container, if it has only one.
    container: str = ""


class Slice(NamedTuple):
    pool: str
    generation: int
    # By device name.
    uuids: Mapping[str, str]


def condense_pod(found: dict[str, Any], wanted_labels: Collection[str]) -> Pod:
    about, spec = found["metadata"], found.get("spec") or {}
    labels = about.get("labels") or {}
    controllers = (
        Owner(owner["name"], owner["kind"].lower())
        for owner in about.get("ownerReferences") or ()
        if owner.get("controller")
    )
    created = datetime.strptime(about["creationTimestamp"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
    sidecars = (c for c in spec.get("initContainers") or () if c.get("restartPolicy") == "Always")
    containers = [*(spec.get("containers") or ()), *sidecars]
    return Pod(
        about["namespace"],
        about["name"],
        # A static pod runs under another UID than its mirror in the API has.
        (about.get("annotations") or {}).get("kubernetes.io/config.mirror") or about["uid"],
        owner_of(about["name"], next(controllers, None), labels, created),
        {key: value for key, value in labels.items() if key in wanted_labels},
        finished=(found.get("status") or {}).get("phase") in ("Succeeded", "Failed"),
        container=containers[0]["name"] if len(containers) == 1 else "",
    )


def condense_slice(found: dict[str, Any]) -> Slice:
    spec = found["spec"]
    uuids = {}
    for device in (spec.get("devices") or ()) if spec["driver"] == DRA_DRIVER else ():
        # v1beta1 has one level more, and an attribute's name may carry its driver's.
        attributes = (device.get("basic") or device).get("attributes") or {}
        uuid = attributes.get("uuid") or attributes.get(f"{DRA_DRIVER}/uuid") or {}
        uuids[device["name"]] = uuid.get("string", "")
    pool = spec["pool"]
    return Slice(f"{spec['driver']}/{pool['name']}", pool.get("generation", 0), uuids)


def dra_uuids(slices: Collection[Slice]) -> dict[tuple[str, str], str]:
    """By driver/pool and device name. Only a pool's newest generation counts."""
    newest: dict[str, int] = {}
    for each in slices:
        newest[each.pool] = max(each.generation, newest.get(each.pool, 0))
    return {
        (each.pool, device): uuid
        for each in slices
        if each.generation == newest[each.pool]
        for device, uuid in each.uuids.items()
    }
