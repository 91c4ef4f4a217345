"""The coffea processor."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from coffea.processor import ProcessorABC

from ..config.analysis import Analysis, Fileset
from ..fill.output import Output, leaves, packed
from ..fill.plan import Plan
from ..inputs.sources import BATCH_SIZE, MAX_EVENTS, FileSource, MemorySource
from ..methods.training import Trained
from ..model.columns import HADRON_SUMS, HADRON_VECTOR, LEPTON, LISTS, STANDARD
from ..model.errors import InputError, unknown
from ..model.event_file import is_url
from ..model.events import Events
from ..plugin.protocols import Assembling, Source
from ..results.checks.finding import findings_of
from ..results.checks.generator_cut import check_bins
from ..results.checks.registry import CHECKS
from ..results.checks.verdict import verdict
from ..results.provenance import Provenance
from ..results.result import Result
from ..results.sums import control_regions
from ..results.sums.run import with_named_sources, without_sketches
from ..support.files import PathLike, local
from . import CHUNK_SIZE, chunks
from .calibration import calibrate
from .executors import Dispatch, Execution
from .fingerprint import versions
from .generated import keep_generated
from .identification import check_detectors
from .items import ItemSums, sums_of
from .kept import Kept
from .preparation import Plugins
from .provenance import started, with_inputs
from .samples import Catalogue, Item, Opener, first_events, open_samples
from .training import with_trained_methods


def _identity(path: str, folder: Path) -> str:
    return path if is_url(local(path)) else os.path.realpath(folder / local(path))


def opened(analysis: Analysis, dispatch: Dispatch, kept: Kept) -> Catalogue:
    """The samples, ready for a run that keeps things or takes them from an earlier one."""
    catalogue = open_samples(analysis, dispatch)
    if kept.folder is not None:
        catalogue.stamp()
    keep_generated(catalogue, kept)
    return catalogue


class DISProcessor(ProcessorABC):  # type: ignore[misc]
    """Selects, reconstructs and histograms the events of an analysis, under coffea's `Runner` or `disfw.run`.

    Making one opens the samples and trains the methods that learn. Its output is nested mappings:
    `output["sums"][sample][filler][variation]` holds `hist.Hist` objects with named axes.

    Args:
        analysis: An `Analysis`, or the path of its file.
        fileset: The Runner's, if the samples do not list those files. Datasets are named as the samples.
        models: A folder that keeps trained models for the next time.

    Example:
        >>> from coffea import nanoevents, processor
        >>> disfw.write("mc.root", disfw.simulate(2000, "27.6x920", q2_min=200))
        >>> ours = disfw.DISProcessor(disfw.Analysis(methods=["da"], samples={"mc": {"files": "mc.root"}}))
        >>> options = {"schema": nanoevents.BaseSchema, "metadata_cache": {}}
        >>> runner = processor.Runner(processor.IterativeExecutor(), **options)
        >>> output = runner({"mc": ["mc.root"]}, ours, treename="events")  # doctest: +ELLIPSIS
        Preprocessing ...
        >>> ours.result(output).cut_flow("mc", "da")[0].events
        2000
    """

    def __init__(
        self,
        analysis: Analysis | PathLike,
        fileset: Fileset | None = None,
        *,
        models: PathLike | None = None,
        dispatch: Dispatch | None = None,
        chunk_size: int = CHUNK_SIZE,
        kept: Kept | None = None,
    ) -> None:
        described = analysis if isinstance(analysis, Analysis) else Analysis.from_file(analysis)
        file = None if isinstance(analysis, Analysis) else analysis
        self._started = started(file, is_changed=bool(fileset))
        self.analysis = analysis = described.with_fileset(fileset)
        plugins = Plugins(analysis)
        dispatch = dispatch or Execution.here()
        kept = kept or Kept(models=None if models is None else Path(models))
        self.catalogue = catalogue = opened(analysis, dispatch, kept)
        self.beams = catalogue.beams(analysis.beams)
        ranges = [one.q2_range for one in catalogue.slices.values() if one.role == "simulation"]
        check_bins(analysis, (min(low for low, _ in ranges), max(high for _, high in ranges)))
        check_detectors(plugins, catalogue)
        self._openers = {name: Opener.of(analysis, name) for name in analysis.samples}
        self.calibration = None
        if analysis.calibrate:
            analysis, self.calibration, influence = calibrate(analysis, catalogue, dispatch, chunk_size, kept)
            self.analysis, plugins = analysis, Plugins(analysis)
            plugins.fillers["influence"] = influence
        self.variations = plugins.variations
        untrained = plugins.fillings(catalogue, self.beams)
        self.fillings = with_trained_methods(analysis, catalogue, untrained, kept, dispatch.shows_progress)
        self._files = {  # by sample and real path: the slice, and the path as listed
            (catalogue.slices[name].sample, _identity(listed.name, Path.cwd())): (name, listed.name)
            for name, sources in catalogue.sources.items()
            for listed in sources
            if listed.is_file
        }
        self._open_ended = {name for name, sources in catalogue.sources.items() if not sources}

    @property
    def plans(self) -> dict[str, Plan]:
        """By slice."""
        return {name: filling.plan for name, filling in self.fillings.items()}

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs neither every source nor a script's events."""
        samples = {name: sample.without_events() for name, sample in self.analysis.samples.items()}
        light = {"analysis": self.analysis.model_copy(update={"samples": samples}), "catalogue": None}
        return vars(self) | light

    def process(self, events: Any) -> Output:
        """The sums of one chunk of NanoEvents from a Runner."""
        metadata = getattr(events, "metadata", None) or {}
        if not {"dataset", "filename", "entrystart", "entrystop"} <= metadata.keys():
            raise InputError(
                "process takes the NanoEvents of a coffea Runner; for other events use disfw.run"
            )
        sample, start, stop = metadata["dataset"], metadata["entrystart"], metadata["entrystop"]
        if sample not in self._openers:
            raise unknown("sample in the fileset:", sample, self._openers)
        opener = self._openers[sample]
        path = _identity(metadata["filename"], opener.folder)
        if (sample, path) not in self._files and sample not in self._open_ended:
            raise InputError(
                f"{path}: sample {sample} does not list it; pass the fileset to DISProcessor too"
            )
        name, path = self._files.get((sample, path), (sample, path))
        if sample in self._open_ended and self.analysis.samples[sample].is_recorded:
            raise InputError(
                f"sample {sample}: list its files, or pass the fileset to DISProcessor too, "
                "or a missing file would lower the cross section unnoticed"
            )
        if (opener.options.tree or metadata["treename"]).strip("/") != metadata["treename"].strip("/"):
            raise InputError(
                f"sample {sample}: its tree is {opener.options.tree}, not {metadata['treename']}"
            )
        if start == stop:
            raise InputError(f"{path}: it holds no events")
        if len(events) != stop - start:
            raise InputError(
                "the events were cut before DISProcessor saw them; put the cut into the selection"
            )
        opener = replace(
            opener, options=replace(opener.options, tree=opener.options.tree or metadata["treename"])
        )
        file = opener.open(path)
        source: Source = file
        if sample in self._open_ended and source.origin.q2_range != self.plans[name].slice.q2_range:
            self._refuse_unknown_cut(name, source)
        entries = source.split(MAX_EVENTS)[-1][1]
        if (table := _table(events, file, opener, start)) is not None:
            source = MemorySource(table.with_origin(generated=file.generated_in(start, stop)), start)
        batches = opener.detected(source).read(start, stop)
        return {
            "sums": self.fillings[name].with_hists(sums_of(self.fillings[name], path, start, batches)),
            "chunks": chunks.noted(name, path, start, stop, entries),
        }

    def _refuse_unknown_cut(self, name: str, source: Source) -> None:
        """A lone sample's cut is found from its events, but slices must be known before they are filled."""
        role = self.plans[name].slice.role
        if self.analysis.samples[name].q2_range is None and len(self.analysis.named(role)) > 1:
            raise InputError(
                f"sample {name}: its files are a slice in Q² {source.origin.q2_range}; "
                "pass the fileset to DISProcessor too"
            )

    def process_item(self, item: Item) -> Output:
        """The sums of one work item of `disfw.run`."""
        return ItemSums(self.fillings, self._openers)(item)

    def postprocess(self, accumulator: Output) -> Output:
        return accumulator

    def result(self, output: Output) -> Result:
        """The result of a Runner's output. A chunk that is missing or there twice is an error.

        Events that are in no file of the fileset, such as simulated or `lost` ones, are processed here.
        """
        if self.catalogue is None:
            raise InputError("this is a worker's copy of the processor; call result on the one that you made")
        if not isinstance(output, dict) or "chunks" not in output:
            raise InputError("result takes what the Runner returned; with savemetrics, its first part")
        listed = {
            name: [s.name for s in sources if s.is_file] for name, sources in self.catalogue.sources.items()
        }
        chunks.check_files(output["chunks"], listed)
        items = (item for name in self.fillings for item in self.catalogue.items(name, BATCH_SIZE))
        whole = packed(output, *(self.process_item(item) for item in items if not item.is_file))
        result = self.finished(whole, with_inputs(self._started, self.analysis, self.catalogue))
        result.require_passed()
        return result

    def finished(
        self, output: Output, provenance: Provenance, resumed: int = 0, reused: Sequence[str] = ()
    ) -> Result:
        """The result of a complete output, with the findings of every check."""
        catalogue: Catalogue = self.catalogue
        total, plan = packed(output), next(iter(self.plans.values()))
        skipped = catalogue.skipped | {path: reason for (path, reason), _ in leaves(total.get("skipped", {}))}
        sources = {name: [listed.name for listed in own] for name, own in catalogue.sources.items()}
        sums = with_named_sources(total.get("sums", {}), sources)
        result = Result(
            self.analysis,
            self.beams,
            sums,
            [plan.slice for plan in self.plans.values()],
            self.variations,
            plan.quantities,
            dict(versions()),
            {name: dict(m.learned.history) for name, m in plan.methods.items() if isinstance(m, Trained)},
            skipped,
            resumed,
            reused=reused,
            provenance=provenance,
        )
        result = replace(result, findings=findings_of(result.weighting, CHECKS), **without_sketches(result))
        if result.is_refused:
            return result
        variations = {**result.variations, **control_regions.systematics(result.weighting)}
        return replace(result, variations=variations, calibration=self.calibration).judged_by(verdict)


def _table(array: Any, source: FileSource, opener: Opener, start: int) -> Events | None:
    """The NanoEvents themselves if they are a table of our columns. Other formats need their reader."""
    if isinstance(source.source, Assembling) and source.source.assembles:
        return None
    options, fields = opener.options, set(array.fields)
    named = {field.lower() for field in fields} & {*LEPTON, *HADRON_SUMS, *HADRON_VECTOR}
    if not (named or options.columns) or options.weight or (template := first_events(source)) is None:
        return None
    further = {name: name for name in template.flat_columns() if name in fields - {*STANDARD, *LISTS}}
    columns, frame = further | dict(options.columns), options.frame or "head-on"
    events = Events.from_awkward(array, source.beams, columns, frame, source.origin)
    numbered = "event" in columns or "event" in {field.lower() for field in fields}
    return events if numbered else events.with_columns(event=np.arange(start, start + len(events)))
