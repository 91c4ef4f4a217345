"""Every kind of text, under every compression."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from particle_files import assert_same_events, fortran_text, lund_event, write_hepmc

import dis_framework as disfw

ROWS = [lund_event(0.01 * i, 0.05 * i, isr=0.1) for i in range(1, 13)]
TABLE = b"lepton_energy,lepton_theta\n" + b"".join(b"%d,2.5\n" % energy for energy in range(1, 200))


def zipped(text, others=()):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for name in ("events", *others):
            file.writestr(name, text)
    return archive.getvalue()


PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zip": zipped}


@pytest.fixture(params=["a.hepmc2", "a.hepmc3", "a.txt", "a.csv"])
def plain(request, tmp_path):
    path = tmp_path / request.param
    if "hepmc" in path.name:
        return write_hepmc(path, ROWS, int(path.name[-1]))
    path.write_bytes(TABLE if path.suffix == ".csv" else fortran_text(ROWS, "DJANGOH"))
    return path


def read(plain, suffix, content):
    path = plain.with_name(plain.name + suffix)
    path.write_bytes(content)
    return disfw.read(path, beams="18x275")


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_changes_nothing(plain, suffix):
    expected = disfw.read(plain, beams="18x275")
    events = read(plain, suffix, PACKERS[suffix](plain.read_bytes()))
    assert_same_events(events, expected)
    assert events.origin == expected.origin


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_cut_file_is_an_error(plain, suffix):
    with pytest.raises(disfw.InputError, match="cut off"):
        read(plain, suffix, PACKERS[suffix](plain.read_bytes())[:-30])


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz"])
def test_joined_compressed_files_are_read_to_their_end(tmp_path, suffix):
    assert len(read(tmp_path / "a.txt", suffix, PACKERS[suffix](fortran_text(ROWS)) * 3)) == 36


def test_no_file_of_an_archive_is_passed_over(plain):
    with pytest.raises(disfw.InputError, match="holds 2 files; unpack it"):
        read(plain, ".zip", zipped(plain.read_bytes(), ["more"]))
    by_a_mac = read(plain, ".zip", zipped(plain.read_bytes(), ["__MACOSX/._events"]))
    assert_same_events(by_a_mac, disfw.read(plain, beams="18x275"))
