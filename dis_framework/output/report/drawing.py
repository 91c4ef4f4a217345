"""Drawing a figure of the report once: as a PDF, from which the page gets an image of each panel."""

import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pypdfium2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ..style import house_style, plain
from ..ticks import frame

Panel = tuple[str, Callable[[Axes], None]]  # a title, and what to draw
LEFT, RIGHT, BOTTOM, TOP = 0.95, 0.2, 0.6, 0.33  # inches around each panel
WIDTH, DPI = 13.5, 100


@dataclass(frozen=True)
class ReportFigure:
    name: str  # of its PDF file
    caption: str
    panels: Sequence[Panel]
    columns: int = 3
    height: float = 3.5  # of a row, in inches
    names: Sequence[str] = ()  # of the panels' files, where each gets its own
    published: Sequence[Spectrum] = ()  # the tables of other measurements that it shows

    def apart(self) -> dict[str, "ReportFigure"]:
        """Each panel as a figure of its own, by the name of its file."""
        numbered = [f"{self.name}-{number + 1}" for number in range(len(self.panels))]
        names = self.names or (numbered if len(numbered) > 1 else [self.name])
        return {name: replace(self, panels=[panel]) for name, panel in zip(names, self.panels, strict=True)}

    def _layout(self) -> tuple[Floats, Floats, list[Floats]]:
        """In inches: the size of a panel's cell, that of the whole, and each cell's top left corner."""
        columns = min(self.columns, len(self.panels))
        cell = np.array([WIDTH / self.columns, self.height])
        whole = cell * [columns, -(-len(self.panels) // columns)]
        return cell, whole, [cell * divmod(place, columns)[::-1] for place in range(len(self.panels))]

    def pdf(self) -> bytes:
        cell, whole, corners = self._layout()
        with house_style():
            figure = Figure(figsize=tuple(whole))
            for (left, top), (title, plot) in zip(corners, self.panels, strict=True):
                start = left + LEFT, whole[1] - top - self.height + BOTTOM
                ax = figure.add_axes(np.r_[start / whole, (cell - [LEFT + RIGHT, BOTTOM + TOP]) / whole])
                plot(ax)
                ax.set_title(plain(title), loc="left", y=1)
                frame(ax)
            figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=DPI, metadata={"CreationDate": None})
        return pdf.getvalue()

    def draw(self, folder: Path) -> list[bytes]:
        """Save the PDF, and return a PNG of each panel. On a narrow screen those go below each other."""
        cell, _, corners = self._layout()
        pdf = self.pdf()
        (folder / f"{self.name}.pdf").write_bytes(pdf)
        page = _rendered(pdf)
        return [_png(page.crop(tuple(DPI * np.r_[corner, corner + cell]))) for corner in corners]


def as_pages(figures: Iterable[ReportFigure]) -> bytes:
    """One PDF with a page for each figure."""
    with closing(pypdfium2.PdfDocument.new()) as document:
        for figure in figures:
            with closing(pypdfium2.PdfDocument(figure.pdf())) as page:
                document.import_pages(page)
        document.save(pdf := io.BytesIO())
    return pdf.getvalue()


def _rendered(pdf: bytes) -> Image.Image:
    document = pypdfium2.PdfDocument(pdf)
    try:
        return document[0].render(scale=DPI / 72).to_pil().convert("RGB")  # type: ignore[no-any-return]
    finally:
        document.close()


def _png(image: Image.Image) -> bytes:
    """With a palette it is a third of the size, and quicker to write."""
    indexed = image.quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.array(indexed.getpalette(), dtype=np.uint8).reshape(-1, 3)
    colours[colours.min(axis=1) >= 246] = 255  # white was averaged with the palest shades
    indexed.putpalette(colours.tobytes())
    indexed.save(png := io.BytesIO(), "png", compress_level=2)
    return png.getvalue()
