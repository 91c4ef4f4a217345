"""Opening a TTree without unpacking the descriptions of branches that nobody reads.

An ePIC file has some 6,000 branches. uproot takes seconds to describe them all, which is longer than
it takes to read the events. RNTuples pass through unchanged.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uproot
from uproot.deserialization import numbytes_version
from uproot.models import TBranch, TObjArray

from dis_framework import EventFile

NAME_OFFSET = 3 * 6 + 10  # after the headers of TBranchElement, TBranch and TNamed, and a TObject
NEW_CLASS = b"\xff\xff\xff\xffT"  # ROOT names a class once, and later objects refer back to that place


class Model_TObjArray(TObjArray.Model_TObjArray):  # type: ignore[misc]
    """Leaves out what was skipped. uproot takes the ROOT class from this name."""

    def postprocess(self, *_: Any) -> Any:
        """uproot takes whatever this returns for the array."""
        kept = [item for item in self if item is not None]
        return kept if len(kept) < len(self) else self


@contextmanager
def open_tree(path: str, name: str, prefixes: tuple[str, ...]) -> Iterator[Any]:
    """A tree with at least those branches whose names start with one of the prefixes."""
    wanted = tuple(prefix.encode() for prefix in prefixes)

    class Model_TBranchElement(TBranch.Model_TBranchElement):  # type: ignore[misc]
        @classmethod
        def read(cls, chunk: Any, cursor: Any, context: Any, *further: Any, **named: Any) -> Any:
            size = numbytes_version(chunk, cursor, context, move=False)[0]
            stored = cursor.bytes(chunk, size, context, move=False).tobytes()
            if stored.startswith(wanted, NAME_OFFSET + 1) or NEW_CLASS in stored:
                return super().read(chunk, cursor, context, *further, **named)
            cursor.skip(size)
            return None

    classes = uproot.classes | {"TBranchElement": Model_TBranchElement, "TObjArray": Model_TObjArray}
    with uproot.open({path: None}, custom_classes=classes, **EventFile.uproot_options(path)) as directory:
        yield directory[name]


class Model_TBranch(TBranch.Model_TBranch):  # type: ignore[misc]
    """Skips all plain branches but the first."""

    @classmethod
    def read(cls, chunk: Any, cursor: Any, context: Any, *further: Any, **named: Any) -> Any:
        if context.setdefault("first branch", cursor.index) == cursor.index:
            return super().read(chunk, cursor, context, *further, **named)
        cursor.skip(numbytes_version(chunk, cursor, context, move=False)[0])
        return None


def basket_edges(path: str, name: str) -> tuple[int, ...]:
    """Where the baskets of a tree's first branch start, and where the tree ends."""
    classes = uproot.classes | {"TBranch": Model_TBranch, "TObjArray": Model_TObjArray}
    with uproot.open({path: None}, custom_classes=classes, **EventFile.uproot_options(path)) as directory:
        tree = directory[name]
        return tuple(sorted({0, *map(int, tree.branches[0].entry_offsets), int(tree.num_entries)}))
