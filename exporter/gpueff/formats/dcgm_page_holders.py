"""The pods and jobs that the labels of a dcgm-exporter page name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from gpueff.model import Holder

Labels = Mapping[str, str]

_EXPORTER_CONTAINERS = ("exporter", "dcgm-exporter", "nvidia-dcgm-exporter")


def label(labels: Labels, *names: str) -> str:
    """The first of these labels, also under the name that Prometheus gives one that clashes."""
    for prefix in ("exported_", ""):
        for name in names:
            if value := labels.get(prefix + name):
                return value
    return ""


def exporter_pods(label_sets: Iterable[Labels]) -> set[str]:
    """The `pod` values that Prometheus added, and that name the exporter and no workload."""
    own = set()
    for labels in label_sets:
        pod = labels.get("pod", "")
        if (
            "exported_pod" in labels
            or "dcgm-exporter" in pod
            or pod == label(labels, "Hostname", "hostname")
            or ("instance" in labels and labels.get("container") in _EXPORTER_CONTAINERS)
        ):
            own.add(pod)
    return own


def holder_of(labels: Labels, not_workloads: set[str]) -> Holder | None:
    job = label(labels, "hpc_job").strip()
    if "pod_name" in labels:
        names = ("pod_name", "pod_namespace", "container_name")
    elif "exported_pod" in labels:
        names = ("exported_pod", "exported_namespace", "exported_container")
    elif "pod" in labels and labels["pod"] not in not_workloads:
        names = ("pod", "namespace", "container")
    else:
        return Holder(job, "slurm", hpc_job=job) if job else None
    # Prometheus renames only the labels that its target has too.
    pod, namespace, container = (
        labels.get(name) or labels.get(name.removeprefix("exported_"), "") for name in names
    )
    return Holder(pod, "pod", namespace=namespace, pod=pod, container=container, hpc_job=job)
