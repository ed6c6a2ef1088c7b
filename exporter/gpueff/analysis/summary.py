"""Each device as it is now, in plain values: what the status page, its JSON and `top` show."""

from __future__ import annotations

from typing import TypedDict

from gpueff.analysis.accounts import Account, Finding, HolderAccount
from gpueff.analysis.evidence import evidence
from gpueff.analysis.findings import FINDING_ADVICE, current_findings
from gpueff.analysis.ledger import Ledger


class HolderSummary(TypedDict):
    labels: dict[str, str]
    state: str
    activity_share: float
    split: str
    memory_used_bytes: float | None


class FindingSummary(TypedDict):
    name: str
    evidence: str
    advice: str


class DeviceSummary(TypedDict):
    gpu: str
    mig: str | None
    uuid: str
    model: str
    mig_profile: str
    share: float
    source: str
    replay: bool
    up: bool
    state: str
    group: str
    meaning: str
    evidence: str
    advice: str
    reserved: bool
    allocated: bool | None
    utilization: float | None
    kernel: float | None
    sm_active: float | None
    tensor_active: float | None
    dram_active: float | None
    mfu_proxy: float | None
    memory_used_bytes: float | None
    memory_total_bytes: float | None
    power_watts: float | None
    temperature_celsius: float | None
    holders: list[HolderSummary]
    findings: list[FindingSummary]


def summarize(ledger: Ledger) -> list[DeviceSummary]:
    """In the order of `Ledger.present`."""
    findings = current_findings(ledger)
    return [_device(account, findings[account.device.key]) for account in ledger.present()]


def describe_finding(finding: Finding) -> FindingSummary:
    return FindingSummary(
        name=finding.name, evidence=finding.evidence, advice=FINDING_ADVICE[finding.name]
    )


def _device(account: Account, findings: list[Finding]) -> DeviceSummary:
    device, reading, mean, state = account.device, account.reading, account.mean, account.state
    return DeviceSummary(
        gpu=str(device.index),
        mig=None if device.mig is None else str(device.mig),
        uuid=device.uuid,
        model=device.model,
        mig_profile=device.mig_profile,
        share=account.share,
        source=device.source,
        replay=device.replayed,
        up=reading.up,
        state=state.name,
        group=state.group.value,
        meaning=state.meaning,
        evidence=evidence(state, mean, reading),
        advice=state.advice,
        reserved=bool(account.current),
        allocated=account.allocated,
        utilization=mean.utilization,
        kernel=mean.kernel,
        sm_active=mean.sm_active,
        tensor_active=mean.tensor_active,
        dram_active=mean.dram_active,
        mfu_proxy=mean.mfu_proxy,
        memory_used_bytes=reading.memory_used_bytes,
        memory_total_bytes=reading.memory_total_bytes,
        power_watts=reading.power_watts,
        temperature_celsius=reading.health.temperature_celsius,
        holders=[_holder(holder) for holder in account.current],
        findings=[describe_finding(finding) for finding in findings],
    )


def _holder(account: HolderAccount) -> HolderSummary:
    claim = account.claim
    return HolderSummary(
        labels={name: value for name, value in claim.holder._asdict().items() if value},
        state=account.state.name,
        activity_share=account.part,
        split=account.split,
        memory_used_bytes=claim.memory_bytes,
    )
