"""An analysis's plugins, built once on the client."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..config.analysis import Analysis
from ..config.declared import formulas_of
from ..config.multiplicity import check_denominator
from ..config.predictions import weight_label
from ..model import columns
from ..model.errors import InputError, about, unknown
from ..model.formula import Formula, check_definitions, inputs_of, is_formula
from ..model.quantity import STANDARD, Quantity, standard_quantity
from ..plugin.polarised_models import polarised_model
from ..plugin.protocols import Described, Explained, Learner, Observable
from ..plugin.registry import Kind, create, installed
from ..plugin.systematic import Variation
from .corrections import error_variations
from .quantities import KINEMATIC
from .reconstruction import ready_method
from .training import load_model

RESERVED_LABELS = ("best", "truth")


def named_quantities(analysis: Analysis) -> list[str]:
    """All that the analysis cuts on, bins or draws, and all that its formulas read."""
    names = [*analysis.selection, *analysis.phase_space, *analysis.controls]
    names += analysis.further_quantities or []
    names += [name for method in analysis.methods for name in method.selection]
    names += [name for sample in analysis.samples.values() for name in sample.normalise]
    for measurement in analysis.all_measurements.values():
        names += measurement.named_quantities()
    names += _read_in_place(analysis, names)
    names += [name for formula in formulas_of(analysis.quantities).values() for name in formula.names]
    return list(dict.fromkeys(names))


def _read_anywhere(analysis: Analysis) -> list[str]:
    """Those, and what the corrections read."""
    of_corrections = [name for each in analysis.corrections.values() for name in each.named_quantities()]
    return named_quantities(analysis) + [name.removeprefix("true_") for name in of_corrections]


def _read_in_place(analysis: Analysis, names: Iterable[str]) -> list[str]:
    """What is read by those of the names that are formulas themselves."""
    read: list[str] = []
    for name in names:
        label, _, bare = name.rpartition(".")
        if is_formula(bare if label in analysis.labels else name):
            with suppress(InputError):  # it may be a column's odd name, which only the events can tell
                read += Formula(name).names
    return read


def check_formulas(analysis: Analysis) -> None:
    """Each declared formula needs a name of its own, and an end to its definition."""
    formulas = formulas_of(analysis.quantities)
    mapped = [name for sample in analysis.samples.values() for name in sample.columns]
    taken = {
        "a method's own result": KINEMATIC,
        "an observable": {*analysis.observables, *installed().plugins["observable"]},
        "a column": {name.removeprefix("true_") for name in (*columns.STANDARD, *mapped)},
        "a constant": ("pi",),
    }
    for name in formulas:
        if not name.isidentifier():
            raise InputError(f"quantities.{name}: name a formula with letters, digits and _ alone")
        for what, names in taken.items():
            if name in names:
                raise InputError(f"quantities.{name}: this is {what} already; give the formula another name")
    with about("quantities"):
        check_definitions(formulas)


def _bare(name: str) -> str:
    """Without the method in front."""
    return name.rpartition(".")[2]


def build_methods(analysis: Analysis) -> dict[str, Any]:
    """Each method by its label: ready, or a learner still to be trained. A cut may bring in a further one."""
    methods: dict[str, Any] = {}
    for method in analysis.methods:
        if method.name in RESERVED_LABELS:  # refused here, so that a stored result with one still opens
            raise InputError(
                f"methods: results use the name {method.name!r} themselves; give this method another label"
            )
        if method.model is not None:
            methods[method.name] = load_model(method.model, **method.options)
        else:
            methods[method.name] = create("reconstruction", method.method, method.options)
            if not callable(methods[method.name]) and not isinstance(methods[method.name], Learner):
                raise InputError(f"methods: {method.method!r} is neither a name nor a method")
    for name in _read_anywhere(analysis):
        label = name.rpartition(".")[0]
        if label not in methods and label in installed().plugins["reconstruction"]:
            methods[label] = ready_method(label, {})
    return methods


def build_listed(analysis: Analysis, kind: Kind) -> dict[str, Any]:
    """The observables, collections or fillers that the analysis lists."""
    built = {}
    for name, settings in getattr(analysis, f"{kind}s").items():
        with about(f"{kind}s.{name}"):
            built[name] = create(kind, settings.kind, settings.options)
    return built | (_counted_collections(analysis, built) if kind == "collection" else {})


def _counted_collections(analysis: Analysis, listed: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the measurements count. One that the analysis does not list has its plugin's defaults."""
    built = {}
    for name, settings in analysis.measurements.items():
        with about(f"measurements.{name}"):
            check_denominator(analysis, name)
            if not settings.counts_entries:
                continue
            if settings.per not in (known := {*listed, *installed().plugins["collection"]}):
                raise unknown("collection in per:", settings.per, known)
            built[settings.per] = collection = listed.get(settings.per) or create("collection", settings.per)
            if not callable(collection):
                raise InputError(f"the collection {settings.per} is neither a plugin's name nor a function")
            own = (
                collection.quantities.keys() - STANDARD.keys() if isinstance(collection, Explained) else set()
            )
            cut_on = [*settings.selection, *settings.phase_space]
            read = inputs_of(cut_on + _read_in_place(analysis, cut_on), formulas_of(analysis.quantities))
            for quantity in own & read - analysis.quantities.keys():
                raise InputError(f"{quantity} belongs to each {settings.per}, so cut on it under entry_cuts")
    return built


def installed_observables(analysis: Analysis) -> dict[str, Observable]:
    """Those that the analysis uses by their own name."""
    used = {_bare(name) for name in _read_anywhere(analysis)} - analysis.observables.keys()
    plugins = installed().plugins
    models = {name: polarised_model(name) for name in sorted(used & plugins["polarised model"].keys())}
    return models | {name: create("observable", name) for name in sorted(used & plugins["observable"].keys())}


def build_observables(analysis: Analysis) -> dict[str, Observable]:
    listed = build_listed(analysis, "observable")
    for name, observable in listed.items():
        if not callable(observable):
            raise InputError("observables: these are plugins or Python functions; bins go under measurements")
        if name in KINEMATIC:
            raise InputError(f"observables: {name} is a method's own result; choose another name")
    return installed_observables(analysis) | listed


def describe_quantities(
    analysis: Analysis, observables: Mapping[str, Any], others: Mapping[str, Any]
) -> dict[str, Quantity]:
    """All that the analysis names: as it declares, or else as a plugin says, or else as is standard."""
    known = dict(STANDARD)
    counted = {m.per for m in analysis.measurements.values()} | analysis.collections.keys()
    of_entries: dict[str, Quantity] = {}  # a hadron's pt is not a jet's
    for label, plugin in others.items():
        if isinstance(plugin, Explained) and label in counted:
            of_entries |= {f"{label}.{name}": quantity for name, quantity in plugin.quantities.items()}
        elif isinstance(plugin, Explained):
            known |= plugin.quantities
    known |= of_entries
    known |= {name: plugin.quantity for name, plugin in observables.items() if isinstance(plugin, Described)}
    known |= {n: d.quantity(n, known.get(n) or Quantity(n)) for n, d in analysis.quantities.items()}
    described = {n: q for n, q in of_entries.items() if _bare(n) not in analysis.quantities}
    for name in [*KINEMATIC, *named_quantities(analysis), *analysis.quantities]:
        label, _, bare = name.rpartition(".")
        described[name] = known.get(name) or _of_formula(name, known)
        if name not in known and label in others and (own := known.get(bare)):
            described[name] = replace(own, label=f"{own.label} ({label})", tex=None)
    return described


def _of_formula(name: str, known: Mapping[str, Quantity]) -> Quantity:
    """A formula of pure numbers, such as 1 - thrust, is one too. Any other unit is not known."""
    with suppress(InputError):  # a column may have any name
        if is_formula(name) and all(each in known and known[each].unit == "" for each in Formula(name).names):
            return Quantity(name, unit="")
    return Quantity(name)


def as_columns(analysis: Analysis, quantities: Mapping[str, Quantity]) -> dict[str, Quantity]:
    """What an observable says of itself does not hold for a user's column of the same name."""
    return {n: q if n in analysis.quantities else standard_quantity(n) for n, q in quantities.items()}


def build_weights(analysis: Analysis, sample: str) -> dict[str, Variation]:
    """A variation for each prediction that gives a sample's events another weight."""
    return {
        weight_label(label): create("systematic", "weight", {"column": own.weight}).variations({})[0]
        for label, own in analysis.generated.items()
        if own.weight is not None and sample in own.samples
    }


def build_variations(analysis: Analysis, quantities: Mapping[str, Quantity]) -> dict[str, list[Variation]]:
    """Up and perhaps down, for each systematic and for each correction's error."""
    of_columns, variations = as_columns(analysis, quantities), {}
    for name, settings in analysis.systematics.items():
        with about(f"systematics.{name}"):
            sides = list(create("systematic", settings.kind, settings.options).variations(of_columns))
            if len(sides) not in (1, 2) or not all(isinstance(side, Variation) for side in sides):
                raise InputError("its kind must give one Variation, or two for up and down")
            for side in sides:
                for role, samples in (("background", side.scales), ("alternative", side.response)):
                    for sample in set(samples) - set(analysis.named(role)):
                        raise unknown(f"{role} sample", sample, analysis.named(role))
        correlated = {} if settings.correlated is None else {"correlated": settings.correlated}
        variations[name] = [replace(side, **correlated) for side in sides]
    return variations | error_variations(analysis.corrections)
