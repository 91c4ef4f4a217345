import ast
import graphlib
import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import dis_framework as disfw
import dis_plugins
from dis_framework.plugin.registry import installed

CORE, PLUGINS = Path(disfw.__file__).parent, Path(dis_plugins.__file__).parent
DOCS = Path(__file__).parent.parent / "docs"
# Each layer may import those before it.
LAYERS = """
model support physics plugin measure inputs config methods fill results execute contracts output workflow cli
"""
# The plugins that are taken when the user names none.
DEFAULTS = {"tikhonov", "lo", "perfect", "allm97", "herapdf2.0", "smooth", "dnn"}


def module_name(path, root):
    return ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")


def imports_of(path, root):
    """Wherever in the file they stand, each as the parts of its full name."""
    package = path.relative_to(root.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = list(package[: len(package) + 1 - node.level]) if node.level else []
            yield from (
                start + (node.module.split(".") if node.module else []) + [alias.name] for alias in node.names
            )


def test_imports_run_with_the_data_and_never_to_the_plugins():
    layers = LAYERS.split()
    for path in set(CORE.rglob("*.py")) - {CORE / "__init__.py"}:
        layer = layers.index(path.relative_to(CORE).parts[0].removesuffix(".py"))
        for parts in imports_of(path, CORE):
            assert parts[0] != "dis_plugins", path
            if parts[0] == "dis_framework":
                assert layers.index(parts[1]) <= layer, f"{path} imports {'.'.join(parts)}"


@pytest.mark.parametrize("root", [CORE, PLUGINS], ids=lambda root: root.name)
def test_no_import_runs_in_a_circle(root):
    modules = {module_name(path, root): path for path in root.rglob("*.py")}
    graph = {
        name: {
            next((n for n in (".".join(parts), ".".join(parts[:-1])) if n in modules), "")
            for parts in imports_of(path, root)
        }
        - {name}
        for name, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(modules)


def test_built_in_plugins_import_only_documented_names():
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("reference*.md"))
    documented = set(re.findall(r"^::: (\S+)$", pages, re.MULTILINE))
    undocumented = {
        f"{path.name}: {'.'.join(parts)}"
        for path in PLUGINS.rglob("*.py")
        for parts in imports_of(path, PLUGINS)
        if parts[0] == "dis_framework" and parts[1:] != ["__version__"]
        if parts[-1].startswith("_")
        or documented.isdisjoint({".".join(parts), ".".join(parts[:-1])} - {parts[0]})
    }
    assert not undocumented


def test_the_core_names_no_plugin_but_the_defaults():
    kinds = ("reader", "reconstruction", "unfolder", "unbinned unfolder", "generator", "detector", "theory")
    names = {name for kind in kinds for name in installed().plugins[kind]} - DEFAULTS
    names -= {"pt", "sigma"}  # these are also a field of particles and a column of published tables
    # `disfw init` writes an analysis, and the contract check needs some events to try a method on.
    paths = set(CORE.rglob("*.py")) - {CORE / "cli/starter.py", CORE / "contracts/reconstruction.py"}
    found = {
        f"{path.name}: {node.value}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in names
    }
    assert not found


def test_the_public_names():
    assert sorted(disfw.__all__) == sorted(Path(__file__).with_name("public_names.txt").read_text().split())
    assert all(getattr(disfw, name) is not None for name in disfw.__all__)


def test_every_public_class_and_function_has_an_example():
    things = {name: getattr(disfw, name) for name in disfw.__all__}
    own = {
        n: t for n, t in things.items() if inspect.isfunction(t) or t.__module__.startswith("dis_framework")
    }
    assert not [name for name, thing in own.items() if ">>>" not in (thing.__doc__ or "")]
    for name, function in own.items():
        if inspect.isfunction(function):
            assert not [
                p for p in inspect.signature(function).parameters if f"{p}:" not in function.__doc__
            ], name


def test_no_central_name_stands_for_two_things():
    sources = "".join(
        path.read_text(encoding="utf-8") for root in (CORE, PLUGINS) for path in root.rglob("*.py")
    )
    counts = Counter(re.findall(r"^class ([A-Z]\w*)", sources, re.MULTILINE))
    assert not [name for name in (*disfw.__all__, "Axis", "Layout", "Spread") if counts[name] > 1]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("cli", {"numpy", "awkward", "pydantic", "matplotlib"}),
        ("results.result", {"awkward", "coffea", "numba", "uproot", "matplotlib"}),
    ],
)
def test_quick_commands_import_nothing_heavy(module, heavy):
    code = f"import sys, dis_framework.{module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not heavy & set(loaded)
