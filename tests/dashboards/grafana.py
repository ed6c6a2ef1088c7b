"""Does to a dashboard's queries what Grafana would: fills in its variables, and runs them."""

import json
import re
import time

from tests.support import ROOT

FOLDER = ROOT / "dashboards" / "grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}

_VARIABLE = re.compile(r"\$([a-z_]+)")
# In minutes.
_STEPS = (1, 2, 5, 10, 15, 20, 30, 60, 120)


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def query_variables(dashboard):
    return [each for each in dashboard["templating"]["list"] if each["type"] == "query"]


def filled(text, values):
    return _VARIABLE.sub(lambda found: values[found[1]], text)


def variable_query(text):
    """The PromQL, and the label that is asked for if it is a label_values query."""
    if found := re.fullmatch(r"label_values\((.+), (\w+)\)", text):
        return found[1], found[2]
    return re.fullmatch(r"query_result\((.+)\)", text)[1], None


def _quoted(text):
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _any_of(options):
    escaped = (_quoted(re.sub(r"[\\$^*{}\[\]+?.()|]", r"\\\g<0>", each)) for each in options)
    return f"({'|'.join(escaped)})"


class View:
    """One dashboard, opened on the last `seconds`. `chosen` sets variables, each to one value.

    `minute` is the length of the ledger's minute, for rules that were sped up.
    """

    def __init__(self, prometheus, name, seconds, *, minute=60, **chosen):
        self._prometheus, self.dashboard = prometheus, DASHBOARDS[name]
        self.end, self._minute = time.time(), minute
        self._start = self.end - seconds
        self._step = next(minute * each for each in _STEPS if seconds <= 400 * minute * each)
        self.options = {}
        self._values = {
            "__range": f"{seconds}s",
            "__range_s": str(seconds),
            "__interval": f"{self._step}s",
            "__interval_ms": str(self._step * 1000),
            "__rate_interval": f"{self._step * 4}s",
            "earlier": chosen.get("earlier", "1d"),
        }
        for variable in query_variables(self.dashboard):
            self._choose(variable, chosen.get(variable["name"]))

    def _choose(self, variable, chosen):
        options = self.options[variable["name"]] = self._options(variable)
        if not variable["multi"]:
            value = _quoted(chosen or next(iter(options), ""))
        elif chosen:
            value = _any_of([chosen])
        else:
            value = variable.get("allValue") or _any_of(options)
        self._values[variable["name"]] = value

    def _options(self, variable):
        query, label = variable_query(filled(variable["query"], self._values))
        if label:
            span = {"match[]": query, "start": self._start, "end": self.end}
            return sorted(self._prometheus.api(f"label/{label}/values", **span))
        lines = (
            "{" + ",".join(f'{key}="{value}"' for key, value in series.labels.items()) + "}"
            for series in self._prometheus.query(query, self.end)
        )
        return sorted({re.search(variable["regex"].strip("/"), line)[1] for line in lines})

    def run(self, target):
        query = filled(target["expr"], self._values).replace(" * 60)", f" * {self._minute})")
        if target["instant"]:
            return self._prometheus.query(query, self.end)
        return self._prometheus.query_range(query, self._start, self.end, self._step)

    def panel(self, title):
        return next(each for each in panels(self.dashboard) if each["title"].startswith(title))

    def values(self, title):
        """What a panel shows, by legend."""
        return {
            re.sub(
                r"{{(\w+)}}", lambda m, s=series: s.labels[m[1]], target["legendFormat"]
            ): series.value
            for target in self.panel(title)["targets"]
            for series in self.run(target)
        }

    def column(self, title, heading, label):
        """A table's column of numbers, by the value of a label."""
        panel = self.panel(title)
        names = panel["transformations"][-1]["options"]["renameByName"]
        field = next(name for name, shown in names.items() if shown == heading)
        target = next(t for t in panel["targets"] if field in ("Value", f"Value #{t['refId']}"))
        return {series.labels[label]: series.value for series in self.run(target)}
