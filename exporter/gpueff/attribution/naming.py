"""Makes a holder's labels, with its team and class, from what is known of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from gpueff.attribution.job_mapping import Job
from gpueff.attribution.owners import Owner
from gpueff.attribution.procfs import Identity
from gpueff.config.settings import Settings
from gpueff.errors import InputError
from gpueff.model import Holder

# A label is repeated on some thirty series.
_LONGEST_JOB_TEXT = 128


class Named(NamedTuple):
    holder: Holder
    info: tuple[tuple[str, str], ...] = ()


class Namer:
    def __init__(self, settings: Settings) -> None:
        self._rules, self._team_label = settings.workload_classes, settings.team_label
        self._shown = _label_names(settings.pod_labels)
        ruled = (label for rule in self._rules for label in rule.labels)
        self.pod_labels = frozenset({*settings.pod_labels, self._team_label, *ruled} - {""})

    def process(self, identity: Identity) -> Named:
        user = identity.user
        holder = Holder(identity.name or "unnamed", "process", team=user, user=user)
        return Named(self._classified(holder))

    def job(self, job: Job) -> Named:
        job = Job._make(text[:_LONGEST_JOB_TEXT] for text in job)
        holder = Holder(
            job.name or job.id, "slurm", team=job.account or job.user, hpc_job=job.id, user=job.user
        )
        facts = {"account": job.account, "partition": job.partition}
        return Named(
            self._classified(holder, facts), tuple(fact for fact in facts.items() if fact[1])
        )

    def pod(
        self, namespace: str, name: str, container: str, owner: Owner, labels: Mapping[str, str]
    ) -> Named:
        team = labels.get(self._team_label) or namespace
        holder = Holder(owner.name, owner.kind, "", team, namespace, name, container)
        return Named(self._classified(holder, labels=labels), self.pod_info(labels))

    def pod_info(self, labels: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
        return tuple((shown, labels[key]) for shown, key in self._shown.items() if key in labels)

    def _classified(
        self,
        holder: Holder,
        facts: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Holder:
        known = {**holder._asdict(), **(facts or {})}
        for rule in self._rules:
            if _matches(rule.match, known) and _matches(rule.labels, labels or {}):
                return holder._replace(workload_class=rule.workload_class)
        return holder


def _matches(patterns: Mapping[str, re.Pattern[str]], values: Mapping[str, str]) -> bool:
    """As in a Prometheus matcher, what is missing counts as empty."""
    return all(pattern.fullmatch(values.get(key, "")) for key, pattern in patterns.items())


def _label_names(pod_labels: tuple[str, ...]) -> dict[str, str]:
    """The pod label behind each label of gpueff_workload_info."""
    names: dict[str, str] = {}
    for key in pod_labels:
        name = "label_" + re.sub(r"\W", "_", key, flags=re.ASCII)
        if names.setdefault(name, key) != key:
            raise InputError(f"--pod-labels: {names[name]} and {key} would both be shown as {name}")
    return names
