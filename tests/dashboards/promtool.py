"""Runs `promtool test rules` on the shipped rule files, with simulated nodes as its input."""

import subprocess
from collections import defaultdict

import yaml

from tests.support import ROOT, program

RULES = ROOT / "dashboards" / "rules"
RULE_FILES = sorted(RULES.glob("*.yaml"))


def groups(files=RULE_FILES):
    return [group for path in files for group in yaml.safe_load(path.read_text())["groups"]]


ALERTS = {rule["alert"]: rule for group in groups() for rule in group["rules"] if "alert" in rule}


def scraped(nodes, minutes, step=30):
    """promtool's input series. One that leaves a page is marked stale, as by a real scrape."""
    values = defaultdict(dict)
    for node in nodes:
        for position, samples in enumerate(node.scrapes(minutes, step)):
            for series, value in samples.items():
                values[series][position] = value
    return [{"series": series, "values": _notation(at)} for series, at in values.items()]


def _notation(at):
    return " ".join(
        f"{at[position]:f}" if position in at else "stale" if position - 1 in at else "_"
        for position in range(max(at) + 2)
    )


def firing(name, when, *expected):
    """Exactly these alerts of that name fire. Each is its labels, and its description."""
    rule = ALERTS[name]
    return {
        "eval_time": when,
        "alertname": name,
        "exp_alerts": [
            {
                "exp_labels": rule["labels"] | {key: text for key, text in labels.items() if text},
                "exp_annotations": {
                    "summary": rule["annotations"]["summary"],
                    "description": description,
                    "runbook_url": f"dashboards/runbooks/{name}.md",
                },
            }
            for labels, description in expected
        ],
    }


def equals(expression, when, expected, label=""):
    """To three decimals. `expected` is a number, None, or numbers by their value of `label`."""
    if not label:
        expected = {} if expected is None else {"": expected}
    return {
        "eval_time": when,
        "expr": f"round(sum by ({label}) ({expression}) * 1000) / 1000",
        "exp_samples": [
            {"labels": f'{{{label}="{key}"}}' if key else "{}", "value": value}
            for key, value in expected.items()
        ],
    }


def ever_fired(when, expected):
    """The names of the alerts that have fired up to then, each with its number of instances."""
    fired = f'group without () (count_over_time(ALERTS{{alertstate="firing"}}[{when}]))'
    return equals(fired, when, expected, "alertname")


def check_rules(directory, series, checks, *, step="30s", every="1m", files=RULE_FILES):
    test = {
        "rule_files": [str(path) for path in files],
        "evaluation_interval": every,
        "group_eval_order": sorted((group["name"] for group in groups(files)), key=_order),
        "tests": [
            {
                "interval": step,
                "input_series": series,
                "alert_rule_test": [check for check in checks if "alertname" in check],
                "promql_expr_test": [check for check in checks if "expr" in check],
            }
        ],
    }
    path = directory / "test.yaml"
    path.write_text(yaml.dump(test, Dumper=yaml.CSafeDumper))
    done = subprocess.run(
        [program("promtool"), "test", "rules", str(path)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _order(name):
    """In a server the groups run in any order. Here it is fixed, so that results are."""
    return ["settings", "ledger", "hourly", "stalls", "efficiency", "health"].index(
        name.removeprefix("gpueff.")
    )


def with_settings(directory, change):
    """The rule files, after `change` has edited the list of rules in settings.yaml."""
    settings = yaml.safe_load((RULES / "settings.yaml").read_text())
    change(settings["groups"][0]["rules"])
    (directory / "settings.yaml").write_text(yaml.safe_dump(settings))
    others = [path for path in RULE_FILES if path.name != "settings.yaml"]
    return [directory / "settings.yaml", *others]
