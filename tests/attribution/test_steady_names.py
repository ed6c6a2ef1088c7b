"""A pod's labels while the kubelet and the API server answer out of step, on a test's clock."""

import pytest

from gpueff.attribution.attributor import NodeAttributor
from gpueff.attribution.kube_objects import Pod, condense_pod, condense_slice
from gpueff.attribution.kubelet import Allocation
from gpueff.attribution.naming import Namer
from gpueff.attribution.owners import Owner
from gpueff.attribution.pods import Pods, PodSources
from gpueff.attribution.processes import ProcessTable
from gpueff.config.settings import Settings
from gpueff.errors import SourceError
from tests.attribution.scene import Clock, answered, by, card

POD = Pod("ml", "w-0", "uid", Owner("bert", "pytorchjob"), {"team": "nlp"}, finished=False)
OWNED, BY_NAME = [("bert", "nlp")], [("w", "ml")]


class Node:
    def __init__(self, proc):
        self.clock = clock = Clock()
        self.api = answered("api", {}, clock)
        kubelet = answered("kubelet", [Allocation("ml", "w-0", "main", "", "GPU-0")], clock)
        namer = Namer(Settings(team_label="team", pod_labels=("team",)))
        pods = Pods(namer, PodSources(kubelet, self.api))
        self.attributor = NodeAttributor(namer, ProcessTable(proc.root), [pods], clock=clock)

    def claims(self, after=1):
        self.clock.now += after
        return list(by("pod", self.attributor.claims([card(0)])).values())

    def names(self, after=1):
        return [(claim.holder.workload, claim.holder.team) for claim in self.claims(after)]


@pytest.fixture
def node(proc):
    return Node(proc)


def test_an_owner_that_is_a_moment_late_is_waited_for(node):
    assert node.names() == []
    node.api.succeed({"uid": POD})
    assert node.names() == OWNED


def test_a_pod_that_the_api_server_never_shows_is_charged_by_name(node, caplog):
    assert node.names() == []
    assert node.names(after=6) == BY_NAME
    assert "--node-name" in caplog.text


def test_a_name_outlasts_any_outage(node):
    node.api.succeed({"uid": POD})
    assert node.names() == OWNED
    node.api.fail(SourceError("down"))
    assert node.names(after=10_000) == OWNED


def test_a_pod_that_came_during_an_outage_is_renamed_once(node):
    node.api.fail(SourceError("down"))
    assert node.names() == BY_NAME
    node.api.succeed({})
    assert node.names() == BY_NAME
    node.api.succeed({"uid": POD})
    assert node.names() == OWNED


def test_a_changed_label_moves_only_the_info_series(node):
    node.api.succeed({"uid": POD})
    [before] = node.claims()
    node.api.succeed({"uid": POD._replace(labels={"team": "other"})})
    assert node.claims() == [before._replace(info=(("label_team", "other"),))]


def test_a_finished_pod_does_not_return_with_an_outage(node):
    node.api.succeed({"uid": POD._replace(finished=True)})
    assert node.names() == []
    node.api.fail(SourceError("down"))
    assert node.names(after=10_000) == []


def test_a_new_pod_of_the_same_name_is_named_afresh(node):
    node.api.succeed({"uid": POD})
    assert node.names() == OWNED
    node.api.succeed({"new": POD._replace(uid="new", labels={"team": "other"})})
    assert node.names() == [("bert", "other")]


def test_a_static_pod_is_known_by_the_uid_that_it_runs_under():
    about = {"name": "p", "namespace": "n", "uid": "a", "creationTimestamp": "2026-01-01T00:00:00Z"}
    mirror = about | {"annotations": {"kubernetes.io/config.mirror": "b"}}
    assert [condense_pod({"metadata": each}, ()).uid for each in (about, mirror)] == ["a", "b"]


def test_a_v1beta1_slice():
    device = {"name": "gpu-0", "basic": {"attributes": {"uuid": {"string": "GPU-a"}}}}
    spec = {"driver": "gpu.nvidia.com", "pool": {"name": "n"}, "devices": [device]}
    assert condense_slice({"spec": spec}).uuids == {"gpu-0": "GPU-a"}
