"""The processor under coffea's own Runner, and what a third party can add to it."""

import copy

import hist
import numpy as np
import pytest
import uproot
from coffea import processor as coffea
from coffea.nanoevents import BaseSchema

import dis_framework as disfw
from dis_framework.fill.output import leaves
from dis_framework.fill.sparse import SparseHist

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def through_runner(processor, fileset, executor=None, tree="events", **options):
    executor = executor or coffea.IterativeExecutor(status=False)
    settings = {"schema": BaseSchema, "chunksize": 7000, "metadata_cache": {}} | options
    return coffea.Runner(executor, **settings)(fileset, processor, treename=tree)


def as_fileset(paths):
    return {"mc": [str(path) for path in paths]}


@pytest.mark.parametrize("layout", ["native", "flat"])
def test_the_quickstart_gives_the_same_on_every_executor(
    repository, events, tmp_path, cluster, assert_same, layout
):
    from distributed import Client

    sample, tree = {"files": tmp_path / "mc.root"}, "events"
    if layout == "native":
        disfw.write(sample["files"], events)
    else:
        columns = {name: column for name, column in events.columns().items() if name != "event"}
        columns["Ee"], tree = columns.pop("lepton_energy"), "ntuple"
        with uproot.recreate(sample["files"]) as file:
            file.mktree(tree, dict.fromkeys(columns, float)).extend(columns)
        sample |= {"columns": {"lepton_energy": "Ee"}, "cross_section": 900}
    quickstart = disfw.Analysis.from_file(repository / "analyses/quickstart/analysis.toml")
    methods = [*quickstart.methods[:-1], {"method": "dnn", "epochs": 2}]
    analysis = quickstart.replace(
        samples={"mc": sample}, methods=methods, split={"max_training_events": 4000}
    )
    reference, processor = disfw.run(analysis), disfw.DISProcessor(analysis)
    with Client(cluster) as client:
        for executor in (
            coffea.IterativeExecutor(status=False),
            coffea.FuturesExecutor(status=False, pool=client.get_executor(pure=False)),
            coffea.DaskExecutor(status=False, client=client),
        ):
            output = through_runner(
                processor, as_fileset([sample["files"]]), executor, tree, chunksize=11_000
            )
            assert_same(processor.result(output), reference)


def test_with_many_systematics_only_the_large_varied_histograms_are_sparse(describe, files):
    truth = {"x": np.geomspace(0.008, 0.4, 13).tolist(), "y": np.linspace(0.02, 0.8, 11).tolist()}
    for count, kind in ((2, hist.Hist), (25, SparseHist)):
        analysis = describe(
            {"files": files[0]},
            measurements={"m": {"truth": truth}},
            systematics={f"s{n}": {"kind": "hadron_energy", "size": 0.001 * (n + 1)} for n in range(count)},
        )
        processor = disfw.DISProcessor(analysis)
        output = through_runner(processor, as_fileset(files[:1]))
        migrations = output["sums"]["mc"]["migrations"]
        assert isinstance(migrations["nominal"]["m"]["da"]["counts"], hist.Hist)
        assert isinstance(migrations["s1:up"]["m"]["da"]["counts"], kind)
        key = ("migrations", "m", "da", "counts")
        ours, reference = (
            r.histogram(*key, variation="s1:up") for r in (processor.result(output), disfw.run(analysis))
        )
        assert ours == reference


def test_the_sums_are_hists_with_named_axes(describe, events, files):
    output = through_runner(disfw.DISProcessor(describe({"files": files})), as_fileset(files))
    histograms = [leaf for _, leaf in leaves(output) if isinstance(leaf, hist.Hist)]
    assert len(histograms) > 10
    assert all(all(histogram.axes.name) for histogram in histograms)
    response = output["sums"]["mc"]["migrations"]["nominal"]["x"]["da"]["counts"]
    true = np.histogram(events.truth["x"], np.geomspace(0.008, 0.4, 6))[0]
    np.testing.assert_array_equal(response.project("truth").values()[1:6], true)


def test_missing_and_repeated_chunks_are_noticed(describe, files):
    processor = disfw.DISProcessor(describe({"files": files}))
    with pytest.raises(disfw.InputError, match=r"part2\.root: .*missing from the output"):
        processor.result(through_runner(processor, as_fileset(files[:2])))
    with pytest.raises(disfw.InputError, match="missing from the output"):
        processor.result(through_runner(processor, as_fileset(files), chunksize=5000, maxchunks=5))
    whole = through_runner(processor, as_fileset(files), chunksize=5000)
    twice = coffea.accumulate([whole, through_runner(processor, as_fileset(files[:1]), chunksize=2500)])
    with pytest.raises(disfw.InputError, match=r"part0\.root: the entries from 0 were processed twice"):
        processor.result(twice)
    holed = copy.deepcopy(whole)
    holed["chunks"]["mc"][str(files[1])].popitem()
    with pytest.raises(disfw.InputError, match=r"part1\.root: the entries 5,000 to 10,000 are missing"):
        processor.result(holed)


def test_the_files_may_stand_in_the_fileset_alone(describe, events, files, assert_same):
    reference, bare = disfw.run(describe({"files": files})), describe({}, beams=events.beams)
    for processor in (disfw.DISProcessor(bare), disfw.DISProcessor(bare, as_fileset(files))):
        assert_same(processor.result(through_runner(processor, as_fileset(files))), reference)
    fileset = {"mc": {"files": dict.fromkeys(map(str, files), "events")}}
    assert_same(disfw.run(bare, fileset=fileset, executor=coffea.IterativeExecutor(status=False)), reference)
    with pytest.raises(disfw.InputError, match="give either files or simulate"):
        disfw.run(bare)


def test_samples_in_no_file_and_formats_with_particles(describe, reference_data, assert_same):
    path = reference_data / "samples/hera_27.6x920_delphes_h1.root"
    noise = {"role": "background", "simulate": {"events": 2000, "q2_min": 200}, "cross_section": 50}
    analysis = describe(None, samples={"mc": {"files": path}, "noise": noise}, beams="27.6x920")
    processor = disfw.DISProcessor(analysis)
    output = through_runner(processor, as_fileset([path]), tree="Delphes", chunksize=1000)
    assert_same(processor.result(output), disfw.run(analysis))


class Balance:
    """A filler as a third party would write it."""

    varied = True

    def declare(self, plan):
        return {
            ("pt",): [hist.axis.Regular(10, 0, 50, name="hadrons"), hist.axis.Variable([0, 0.3, 1], name="y")]
        }

    def fill(self, batch, sums):
        measured = batch.measured("da")
        sums.fill(("pt",), hadrons=measured["hfs_pt"], y=measured["y"], where=batch.selected("da"))


class Noise:
    """And a kind of systematic."""

    def variations(self, quantities):
        return [disfw.Variation(lambda events: events.with_columns(hfs_pt=events.measured["hfs_pt"] + 2))]


def test_a_filler_and_a_systematic_of_ones_own(describe, events, tmp_path):
    settings = {
        "fillers": {"balance": Balance()},
        "systematics": {"noise": Noise()},
        "projection": {"luminosity": 7},
    }
    disfw.run(describe({"events": events}, **settings), chunk_size=8000).save(tmp_path / "r.npz")
    result, scale = disfw.load_result(tmp_path / "r.npz"), 7 * events.origin.cross_section / len(events)
    for variation, step in (("nominal", 0), ("noise:up", 2)):
        varied = events.with_columns(hfs_pt=events.measured["hfs_pt"] + step)
        values = varied.measured["hfs_pt"], disfw.reconstruct(varied, "da").y
        expected = scale * np.histogram2d(*values, [np.linspace(0, 50, 11), [0, 0.3, 1]])[0]
        np.testing.assert_allclose(result.histogram("balance", "pt", variation=variation).values(), expected)
    assert result["x", "da"].events.shifts["noise"].all()


def test_data_must_be_listed_so_that_a_missing_file_shows(describe, events, files):
    processor = disfw.DISProcessor(
        describe(None, samples={"mc": {"events": events}, "data": {"role": "data"}})
    )
    with pytest.raises(Exception, match="sample data: list its files"):  # coffea wraps the error
        through_runner(
            processor, {"data": [str(files[0])]}, coffea.IterativeExecutor(status=False, retries=0)
        )
