"""The calibration's own pass over the events, with no training and no analysis after it."""

from collections.abc import Mapping

from ..config.analysis import Analysis
from ..config.corrections import modes_of
from ..fill.filling import Filling
from ..fill.output import Output
from ..model.errors import InputError, about
from ..results.calibration_summary import Calibrated
from .calibration import calibrate
from .executors import Execution
from .preparation import Plugins
from .processor import DISProcessor
from .samples import Opener, open_samples


class _LightProcessor(DISProcessor):
    """Only processes work items, with the fillings that it is given."""

    def __init__(self, analysis: Analysis, fillings: Mapping[str, Filling]) -> None:
        self.analysis, self.fillings = analysis, dict(fillings)
        self._openers = {name: Opener.of(analysis, name) for name in analysis.samples}


def calibrate_alone(analysis: Analysis, execution: Execution, chunk_size: int) -> Calibrated:
    """The curves that a run would fit. The analysis need not ask for them."""
    if modes_of(analysis.corrections):
        raise InputError("corrections: they hold a calibration already; delete its curves to fit them anew")
    if chunk_size < 1:
        raise InputError(f"the chunk size must be positive, not {chunk_size}")
    analysis = analysis.replace(calibrate=analysis.calibrate or True)
    plugins = Plugins(analysis)
    with execution.started() as dispatch:
        catalogue = open_samples(analysis, dispatch)
        beams = catalogue.beams(analysis.beams)

        def fill(fillings: Mapping[str, Filling]) -> Output:
            items = [item for name in fillings for item in catalogue.items(name, chunk_size)]
            processor = _LightProcessor(analysis, fillings)
            return dispatch("Calibration", "chunks", processor.process_item, items, Output())

        with about("calibrate"):
            return Calibrated(*calibrate(plugins, catalogue, beams, fill))
