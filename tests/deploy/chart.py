"""Runs helm on the chart."""

import json
import os
import subprocess

import yaml

from tests.support import ROOT, program

CHART = ROOT / "helm" / "gpueff"
EXAMPLES = sorted((CHART / "examples").glob("*.yaml"))


class HelmError(Exception):
    pass


def helm(*arguments, values=None, env=None):
    """Without `env` it has no cluster, whatever kubeconfig the developer has."""
    done = subprocess.run(
        [program("helm"), *map(str, arguments), *(["--values", "-"] if values else [])],
        input=json.dumps(values),
        capture_output=True,
        text=True,
        env=os.environ | (env or {"KUBECONFIG": os.devnull}),
        timeout=300,
    )
    if done.returncode:
        raise HelmError(done.stderr)
    return done.stdout


class Release:
    """The objects that `helm template` gives."""

    def __init__(self, example=None, *, name="gpueff", chart=CHART, options=(), **values):
        files = ["--values", example] if example else []
        text = helm("template", name, chart, "-n", "gpu", *files, *options, values=values)
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        self.objects = [each for each in yaml.load_all(text, loader) if each]

    def all(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind):
        (found,) = self.all(kind)
        return found

    @property
    def pod(self):
        return self.one("DaemonSet")["spec"]["template"]["spec"]

    @property
    def container(self):
        (found,) = self.pod["containers"]
        return found

    @property
    def endpoint(self):
        (monitor,) = self.all("ServiceMonitor") + self.all("PodMonitor")
        (found,) = monitor["spec"].get("endpoints") or monitor["spec"]["podMetricsEndpoints"]
        return found

    @property
    def rules(self):
        groups = self.one("PrometheusRule")["spec"]["groups"]
        return [rule for group in groups for rule in group["rules"]]
