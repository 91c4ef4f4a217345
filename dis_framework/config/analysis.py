"""The description of an analysis, from a TOML file or from Python. It is checked before any work."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from ..model.beams import Beams
from ..model.cut import Cut
from ..model.errors import InputError, about, unknown
from ..model.event_limits import SOURCES
from ..plugin.detectors import base_and_keys
from ..support.files import PathLike, is_toml
from ..support.settings import Positive, Seed, Settings
from .analysis_text import paths_in, plain, read_settings, revived
from .corrections import CALIBRATION, KINDS, Correction, SomeCalibrate, modes_of
from .cross_section import CrossSection
from .cuts import MAX_ITEMS, Cuts
from .declared import Controls, SomeQuantity
from .exposure import with_luminosities
from .measurement import Measurement
from .plugged import SomeKind, SomeMethod, SomeSystematic, SomeUnfolding, Unfolding
from .polarisation import Polarisation
from .predictions import TRUTH_LABEL, Predictor
from .sample import GENERATED, Sample, SomeDetector
from .spin import check_spin
from .unbinned import UnbinnedMeasurement

Fileset = Mapping[str, Any]
# The checks that rest on statistics. A user who knows better may accept their findings by name.
ACCEPTABLE = (
    "copies",
    "generator_cut",
    "luminosity",
    "mixing",
    "q2_range",
    "skim_range",
    "unsimulated_bins",
    # Those of the verdict on data against simulation:
    "balances",
    "inputs",
    "methods",
    "refolding",
)
# Recording the correlations between all measurements costs the square of their number.
MAX_CORRELATED_SPECTRA = 32
MAX_MEASUREMENTS = 1000
# The settings that act on measured events alone. The particle level is the same without them.
OF_THE_DETECTOR = ("selection", "corrections", "systematics", "controls")


class BeamSettings(Settings):
    lepton: float
    hadron: float
    crossing_angle: float = 0.0
    lepton_species: str = "e-"
    hadron_species: str = "p"


def _beams(given: Any) -> Any:
    if isinstance(given, dict):
        return Beams(**dict(BeamSettings(**given)))
    return Beams.parse(given) if isinstance(given, str) else given


class Split(Settings):
    """The shares of the simulation that are kept from the response."""

    pseudo_data: Annotated[float, Field(gt=0, lt=1)] = 0.25  # only with neither data nor a projection
    training: Annotated[float, Field(gt=0, lt=1)] = 0.3  # only if a method needs training
    max_training_events: Annotated[int, Field(gt=0, le=20_000_000)] = 300_000


class Projection(Settings):
    luminosity: Positive  # pb⁻¹


Some = Field(min_length=1, max_length=MAX_ITEMS)
Few = Field(max_length=MAX_ITEMS)


class Analysis(Settings):
    """Samples, selection, methods and measurements, with the keys of an analysis file.

    Any plugin may be given as your own object in place of its name.

    Attributes:
        samples: By name: their files, role, luminosity or cross section.
        methods: The reconstruction methods. With none, the run is a prediction and unfolds nothing.
        selection: Cuts at detector level, by quantity.
        phase_space: Cuts on the truth, which say what the results refer to.
        measurements: By name: their bins.
        unbinned: By name: the observables that are unfolded together, without bins.
        corrections: By name: what makes the simulation more like the data, and its error.
        calibrate: Whether the run fits the scales, resolutions and the lepton's angle to the data.
        systematics: By name: their kind and its options.
        predictions: By name: the generators, weights and theories to set beside the results.
        projection: `{"luminosity": ...}`, for the expected result in place of data.
        polarisation: That of pseudo-data or a projection, whose beams have either sign equally often.
        designs: By name: the detectors that `scan` compares. `run` takes those of the samples.
        accept: The names of findings that are not to stop the publication.
        correlate: The measurements between which covariances are recorded. By default all, if they have up
            to 32 spectra, counting one for each method.
        keep_gigabytes: The most that generated events may take in the output folder. With 0, a run leaves
            nothing there for the next but its models.

    Example:
        >>> analysis = disfw.Analysis(
        ...     beams="27.6x920",
        ...     methods=["el", "da"],
        ...     samples={"mc": {"simulate": {"events": 5000, "q2_min": 200}}},
        ...     measurements={"x": {"truth": {"x": [0.005, 0.03, 0.3]}}},
        ... )
        >>> analysis.replace(methods=["isigma"]).labels
        ['isigma']
    """

    title: str = "DIS analysis"
    beams: Annotated[Beams | None, BeforeValidator(_beams)] = None
    seed: Seed = 0
    samples: Annotated[dict[str, Sample], Some]
    methods: Annotated[list[SomeMethod], Few]
    selection: Cuts = {}
    phase_space: Cuts = {}
    measurements: Annotated[dict[str, Measurement], Field(max_length=MAX_MEASUREMENTS)] = {}
    unbinned: Annotated[dict[str, UnbinnedMeasurement], Few] = {}
    observables: Annotated[dict[str, SomeKind], Few] = {}
    collections: Annotated[dict[str, SomeKind], Few] = {}
    fillers: Annotated[dict[str, SomeKind], Few] = {}
    quantities: dict[str, SomeQuantity] = {}
    controls: Annotated[Controls, Few] = {}
    unfolding: SomeUnfolding = Field(default_factory=Unfolding)
    corrections: Annotated[dict[str, Correction], Few] = {}
    calibrate: SomeCalibrate = None
    systematics: Annotated[dict[str, SomeSystematic], Few] = {}
    predictions: Annotated[dict[str, Predictor], Few] = {}
    projection: Projection | None = None
    polarisation: Polarisation | None = None
    designs: Annotated[dict[str, SomeDetector], Few] | None = None
    split: Split = Field(default_factory=Split)
    cross_section: CrossSection = Field(default_factory=CrossSection)
    accept: Annotated[list[str], Few] = []
    correlate: Annotated[list[str], Few] | None = None
    reweight: bool = True
    smooth_shifts: bool = True
    further_quantities: Annotated[list[str], Few] | None = None
    studies: bool = True
    skip_unreadable_files: bool = False
    keep_gigabytes: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 5.0

    @field_validator("samples", mode="before")
    @classmethod
    def _exposures_as_luminosities(cls, given: Any, info: ValidationInfo) -> Any:
        return with_luminosities(given, info.data.get("beams")) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        if not self.named("simulation"):
            raise InputError(
                'samples: one must have role = "simulation"; for data alone use disfw reconstruct'
            )
        if twice := [label for label in self.labels if self.labels.count(label) > 1]:
            raise InputError(f"methods: two are called {twice[0]!r}; give each its own label")
        for name in self.all_measurements:
            table = "measurements" if name in self.measurements else "unbinned"
            for label in set(self.methods_of(name)) - set(self.labels):
                raise unknown(f"method in {table}.{name}:", label, self.labels)
        for name in set(self.accept) - set(ACCEPTABLE):
            raise unknown("finding in accept:", name, ACCEPTABLE)
        for name in set(self.correlate or ()) - set(self.measurements):
            raise unknown("binned measurement in correlate:", name, self.measurements)
        for name in self.unbinned:
            if name in self.measurements:
                raise InputError(f"unbinned.{name}: a binned measurement has this name; choose another")
            if len(self.methods_of(name)) > 1:
                raise InputError(
                    f'unbinned.{name}: say which method it takes, as method = "{self.labels[0]}"'
                )
            if self.projection:
                raise InputError(
                    f"unbinned.{name}: it needs events; for pseudo-data leave out the projection"
                )
            for source in self.systematics.keys() & set(SOURCES):
                raise InputError(f"systematics: {source!r} names an error of the unfolding; choose another")
        if self.projection and (data := self.named("data")):
            raise InputError(f"projection: it takes the place of data; leave out the sample {data[0]}")
        if self.split.pseudo_data + self.split.training >= 1 and self.has_pseudo_data:
            raise InputError("split: pseudo_data and training leave nothing for the response")
        for name, measurement in self.measurements.items():
            if measurement.asymmetries and not self.methods:
                raise InputError(f"measurements.{name}: asymmetries are unfolded, and so need a method")
        check_spin({n: self.samples[n] for n in self.named("data")}, self.polarisation, self.measurements)
        return self

    @model_validator(mode="after")
    def _predictions_resolve(self) -> Self:
        generated = [name for role in GENERATED for name in self.named(role)]
        for name in self.beside:
            if name in (*self.labels, TRUTH_LABEL, "best"):
                raise InputError(f"a prediction is called {name!r}, as a method or a result is; rename it")
        for name, own in self.measurements.items():
            if own.published and own.published.label in (*self.labels, *self.beside, TRUTH_LABEL, "best"):
                raise InputError(f"measurements.{name}: a method or a prediction has the table's label")
        for name, predictor in self.predictions.items():
            for sample in set(predictor.samples) - set(generated):
                raise unknown(f"sample of a generator in predictions.{name}:", sample, generated)
            if name in generated and name not in predictor.samples:
                raise InputError(f"predictions.{name}: another sample has this name; choose another")
            if len({self.samples[sample].role for sample in predictor.samples}) > 1:
                raise InputError(f"predictions.{name}: its samples are one generator, so give them one role")
        if self.methods:
            return self
        measured = [f"the sample {name}" for name in self.samples if name not in generated]
        for what in [*measured, *(key for key in ("unbinned", "calibrate", "designs") if getattr(self, key))]:
            raise InputError(f"methods: with none, the run is a prediction and has no use for {what}")
        for name, own in self.measurements.items():
            for key, true_key, cuts, true_cuts in (
                ("selection", "phase_space", self.selection | own.selection, self.true_cuts(name)),
                ("entry_selection", "entry_cuts", own.entry_selection, own.entry_cuts),
            ):
                if cuts and not true_cuts:
                    raise InputError(
                        f"measurements.{name}: {key} cuts on measured values, and with methods = [] there "
                        f"are none; cuts on the truth go under {true_key}"
                    )
        return self

    @model_validator(mode="after")
    def _corrections_resolve(self) -> Self:
        simulated = [name for name, sample in self.samples.items() if not sample.is_recorded]
        for name, correction in self.corrections.items():
            if name in self.systematics and correction.has_error:
                raise InputError(f"corrections.{name}: its error is a systematic, and another has this name")
            for sample in set(correction.samples or ()) - set(simulated):
                raise unknown(f"simulated sample in corrections.{name}:", sample, simulated)
            if correction.period is not None:
                self._check_period(name, simulated)
        has_modes = bool(modes_of(self.corrections))
        if self.calibrate and has_modes:
            raise InputError(
                "calibrate: the corrections hold a calibration already; leave out one of the two"
            )
        for name in [*self.systematics, *self.corrections] if self.calibrate or has_modes else ():
            if name.startswith(CALIBRATION) and name not in modes_of(self.corrections):
                raise InputError(f"{name}: the calibration's own errors have such names; choose another")
        return self

    def _check_period(self, name: str, simulated: list[str]) -> None:
        """A correction of one period must not pass over a sample that has events of that period."""
        correction, periods = self.corrections[name], {n: self.samples[n].period for n in simulated}
        if correction.period not in periods.values():
            raise InputError(f"corrections.{name}: no simulated sample has the period {correction.period!r}")
        for sample in correction.samples or ():
            if periods[sample] != correction.period:
                raise InputError(
                    f"corrections.{name}: {sample} is not of the period {correction.period}; "
                    "give either the period or the samples"
                )
        for sample in () if correction.samples else simulated:
            if periods[sample] is None and self.samples[sample].role in KINDS[correction.kind].roles:
                raise InputError(
                    f"corrections.{name}: it is for one period, and the sample {sample} stands for all; "
                    "split that by period, or list the correction's samples"
                )

    def corrections_of(self, name: str) -> list[str]:
        """The corrections that act on a sample."""
        sample = self.samples[name]
        return [
            label
            for label, each in self.corrections.items()
            if not sample.is_recorded
            and (name in each.samples if each.samples else sample.role in KINDS[each.kind].roles)
            and each.period in (None, sample.period)
        ]

    @property
    def labels(self) -> list[str]:
        """The names of the methods."""
        return [method.name for method in self.methods]

    @property
    def has_pseudo_data(self) -> bool:
        """Whether a part of the simulation stands in for data."""
        return bool(self.methods) and not self.named("data") and self.projection is None

    @property
    def beside(self) -> dict[str, Predictor]:
        """What stands beside the results: `predictions`, and any further sample of that role."""
        listed = {name for each in self.predictions.values() if not each.weight for name in each.samples}
        alone = {name: Predictor(samples=[name]) for name in self.named("prediction") if name not in listed}
        return alone | self.predictions

    @property
    def generated(self) -> dict[str, Predictor]:
        """The events that have a truth, by their label in a result: the simulation, and each generator."""
        simulation, each = self.named("simulation"), (n for role in GENERATED for n in self.named(role))
        every = {name: Predictor(samples=[name]) for name in each} | self.beside
        every[TRUTH_LABEL] = Predictor(samples=simulation)
        # An efficiency splits each weight in two, whose squares add up to too little. So fill them whole too.
        is_split = self.methods and any(each.kind == "efficiency" for each in self.corrections.values())
        whole = "weight" if is_split else None
        return {
            label: Predictor(samples=own.samples or simulation, weight=own.weight or whole)
            for label, own in every.items()
            if own.theory is None and label not in self.labels
        }

    def at_particle_level(self) -> Self:
        """A copy without the methods, and without all that acts on measured events alone."""
        nothing: dict[str, Any] = {
            "methods": [],
            "unbinned": {},
            "calibrate": None,
            "correlate": self.correlated,
        }
        return self.model_copy(update=nothing | {key: {} for key in OF_THE_DETECTOR})

    @property
    def all_measurements(self) -> dict[str, Measurement | UnbinnedMeasurement]:
        """Binned and unbinned, by name."""
        return {**self.measurements, **self.unbinned}

    @property
    def correlated(self) -> list[str]:
        """The measurements whose covariances with each other are recorded."""
        if self.correlate is not None:
            return self.correlate
        spectra = sum(len(self.methods_of(name)) or 1 for name in self.measurements)
        return list(self.measurements) if spectra <= MAX_CORRELATED_SPECTRA else []

    def named(self, role: str) -> list[str]:
        """The samples that have a role."""
        return [name for name, sample in self.samples.items() if sample.role == role]

    def methods_of(self, measurement: str) -> list[str]:
        """The labels of the methods that a measurement uses."""
        return self.labels and (self.all_measurements[measurement].methods or self.labels)

    def cuts(self, method: str, measurement: str | None = None) -> list[tuple[str, Cut]]:
        """At detector level, in order: the analysis's, the method's and perhaps a measurement's."""
        own = {} if measurement is None else self.all_measurements[measurement].selection
        tables = self.selection, self.methods[self.labels.index(method)].selection, own
        return [entry for table in tables for entry in table.items()]

    def cut_names(self, method: str) -> list[str]:
        """The quantities that a method's events are cut on."""
        return list(dict.fromkeys(name for name, _ in self.cuts(method)))

    def true_cuts(self, measurement: str) -> list[tuple[str, Cut]]:
        """The phase space of a measurement."""
        return [*self.phase_space.items(), *self.all_measurements[measurement].phase_space.items()]

    def paths(self) -> list[str]:
        """The files, globs and URLs that a run reads."""
        samples = self.samples.values()
        paths = [path for s in samples for path in (*s.files, *(s.lost.files if s.lost else ()))]
        return paths + self.further_paths()

    def further_paths(self) -> list[str]:
        """The files and folders of detectors, models, theories, corrections and published tables."""
        detectors = [*(sample.detector for sample in self.samples.values()), *(self.designs or {}).values()]
        bases = [str(base) for base, _ in map(base_and_keys, detectors) if is_toml(base)]
        return [*bases, *(method.model for method in self.methods if method.model), *paths_in(self)]

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some top-level settings changed."""
        return type(self)(**(dict(self) | changes))

    def with_fileset(self, fileset: Fileset | None) -> Self:
        """A copy whose samples take their files from a coffea fileset, with datasets named as the samples."""
        samples: dict[str, Any] = dict(self.samples)
        for name, dataset in (fileset or {}).items():
            if name not in samples:
                raise unknown("sample in the fileset:", name, samples)
            files = dataset.get("files", []) if isinstance(dataset, Mapping) else dataset
            trees = {dataset.get("treename")} if isinstance(dataset, Mapping) else set()
            if isinstance(files, Mapping):
                trees |= {t.get("object_path") if isinstance(t, Mapping) else t for t in files.values()}
            if len(trees := trees - {None}) > 1:
                raise InputError(f"sample {name}: its files name several trees; make each a sample")
            tree = trees.pop() if trees else samples[name].tree
            listed = [files] if isinstance(files, str) else list(files)
            samples[name] = dict(samples[name]) | {"files": listed, "tree": tree}
        return self.replace(samples=samples) if fileset else self

    @classmethod
    def from_file(cls, path: PathLike) -> Self:
        """Read a TOML file. Its paths are relative to its own folder."""
        with about(path):
            return cls(**read_settings(Path(path)))

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain data. Of a script's own objects only the names remain."""
        return dict(plain(self))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The reverse of `to_dict`."""
        return cls(**revived(stored))
