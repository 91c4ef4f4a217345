"""The HEPData writer against hepdata_lib."""

import contextlib
import tempfile

from harness import cpu_seconds, report


def library_export(spectrum):
    """The values and the two matrices, as a script with hepdata_lib would write them."""
    import hepdata_lib
    import numpy as np

    submission, indices = hepdata_lib.Submission(), np.indices(spectrum.covariance.shape) + 1
    tables = {
        "values": [spectrum.at("x"), spectrum.values],
        "total": [*indices, spectrum.covariance],
        "statistical": [*indices, spectrum.covariances["data"]],
    }
    for name, columns in tables.items():
        submission.add_table(table := hepdata_lib.Table(name))
        for number, column in enumerate(columns, 1):
            options = {"is_independent": number < len(columns), "is_binned": False}
            table.add_variable(hepdata_lib.Variable(str(number), values=column.ravel().tolist(), **options))
    submission.create_files("files", validate=False)


def writers():
    import numpy as np
    from spectrum_cases import measured

    import dis_framework as disfw

    small, large = (measured(1, disfw.Binning.grid(x=np.linspace(0, 1, bins + 1))) for bins in (150, 2500))
    ours, largest = (
        cpu_seconds(lambda spectrum=spectrum: disfw.export_hepdata({"table": spectrum}, "ours.tar.gz"), 2)
        for spectrum in (small, large)
    )
    theirs = cpu_seconds(lambda: library_export(small), 1)
    detail = f"{ours:.2f} s against {theirs:.2f} s; 2,500 bins take us {largest:.1f} s"
    report("Writing 150 bins for HEPData / hepdata_lib, speed", theirs / ours, at_least=2, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        writers()
