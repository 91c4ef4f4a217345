"""Damaged text gives events or a message of ours, and nothing else."""

import gzip
import re
import tracemalloc

import numpy as np
import pytest
from ntuple_cases import drawn, lund_text, mixed
from particle_files import fortran_text, lund_event, write_hepmc

import dis_framework as disfw

WORDS = [b"", b"\n", b"\r", b"\x00", b"\xff", b"9" * 30, b"2147483647", b"1000991230", b"finished"]
WORDS += b'0 -1 4 22 55 0.5 1e308 1e-320 nan inf ***** E [ @ "'.split()
TRIALS = 150


def mutated(text, random):
    for _ in range(random.integers(1, 4)):
        start, stop = np.sort(random.integers(len(text) + 1, size=2))
        words, lines = re.split(rb"(\s+)", text), text.splitlines(keepends=True)
        match random.integers(8):
            case 0:
                text = text[:stop]
            case 1:
                text = text[:start] + text[stop:]
            case 2:
                text = text[:stop] + text[start:]
            case 3:
                text = text[:start] + random.bytes(3) + text[start + 3 :]
            case 4 if lines:
                lines.insert(random.integers(len(lines)), lines.pop(random.integers(len(lines))))
                text = b"".join(lines)
            case _:
                words[random.integers(len(words)) // 2 * 2] = WORDS[random.integers(len(WORDS))]
                text = b"".join(words)
    return text


@pytest.mark.parametrize("form", [2, 3, "DJANGOH", "BEAGLE", "gzip", "LUND"])
def test_mutations_give_events_or_a_message(tmp_path, form):
    path, rows = tmp_path / "events.dat", [lund_event(isr=0.2), lund_event(0.1, 0.2, fsr=0.1)]
    if form in (2, 3):
        details = {"names": ("a", "Weight"), "weights": [[1.0, 2.0]] * 2, "cross_sections": [5.0] * 2}
        clean = write_hepmc(path, rows, form, **details).read_bytes()
    elif form == "LUND":
        clean = lund_text(mixed(drawn(3)))
    elif form == "gzip":
        clean = gzip.compress(fortran_text(rows), mtime=0)
    else:
        clean = fortran_text(rows, form, Atarg=2, Ztarg=1)
    random, refusals = np.random.default_rng(12), 0
    path.write_bytes(clean)
    disfw.read(path)  # compiles the kernels
    for trial in range(TRIALS):
        path.write_bytes(mutated(clean, random))
        if watched := trial % 10 == 0:
            tracemalloc.start()
        try:
            assert len(disfw.read(path)) > 0
        except disfw.InputError as error:
            # That is how an exception that no reader expects is passed on.
            assert "cannot be read (" not in str(error), trial  # noqa: PT017
            refusals += 1
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert not watched or peak < 50 * 2**20
    assert refusals > TRIALS / 4
