"""The shape of the source: who imports whom, and what things are called."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter

from tests.support import ROOT

SOURCE = ROOT / "exporter"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts[1:]): ast.parse(path.read_text())
    for path in SOURCE.rglob("*.py")
}


def imports(module):
    """With those inside functions, and those for type checking."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def importers(*libraries):
    prefixes = tuple(f"{library}." for library in libraries)
    return {m for m in MODULES if any(f"{name}.".startswith(prefixes) for name in imports(m))}


def packages_used():
    """By package, or module at the top."""
    used = {module.split(".")[0]: set() for module in MODULES}
    for module in MODULES:
        own = module.split(".")[0]
        others = {name.split(".")[1] for name in imports(module) if name.startswith("gpueff.")}
        used[own] |= others & used.keys() - {own}
    return used


def type_names():
    """Classes and aliases, with the modules that define them."""
    found = defaultdict(list)
    for module, tree in MODULES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                found[node.name].append(module)
            elif isinstance(node, ast.Assign):
                names = (target.id for target in node.targets if isinstance(target, ast.Name))
                for name in filter(re.compile("_?[A-Z][a-z]").match, names):
                    found[name].append(module)
    return found


def test_no_packages_import_each_other_however_far_round():
    order = list(TopologicalSorter(packages_used()).static_order())
    assert order.index("model") < order.index("analysis") < order.index("cli")


def test_the_analysis_rests_on_the_model_alone():
    used = packages_used()
    assert not used["model"]
    assert used["analysis"] <= {"model", "signals"}


def test_there_is_one_door_to_the_driver():
    assert {m for m in importers("pynvml") if not m.startswith("sources.nvml.")} == set()


def test_there_is_one_http_client():
    assert importers("http.client", "urllib.request.urlopen", "urllib.request.Request") <= {
        "remote",
        # For the type of a response.
        "attribution.kube_client",
    }


def test_the_daemon_loads_jinja2_with_its_first_page_and_no_other_large_library(nvml, serve):
    nvml.add_gpu()
    daemon = serve(env=nvml.env | {"PYTHONPROFILEIMPORTTIME": "1"})

    def loaded():
        return set(
            re.findall(r"\| +(jinja2|msgspec|numpy|rich|grpclib)$", daemon.log, re.MULTILINE)
        )

    daemon.wait_for(lambda page: page.find("gpueff_gpu_up"))
    assert daemon.get("/status.json")[0] == 200
    assert loaded() == set()
    assert daemon.get("/")[0] == 200
    assert loaded() == {"jinja2"}


def test_no_type_name_is_defined_twice():
    assert {name: homes for name, homes in type_names().items() if len(homes) > 1} == {}
