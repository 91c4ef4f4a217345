"""The `disfw` command: a thin layer over the Python interface.

Commands import what they need inside their functions, so that `disfw --help` stays quick.
"""

import io
import sys

import typer

from ..model.errors import InputError
from .calibrate import calibrate
from .figures import figures
from .init import init
from .plugins import plugins
from .reconstruct import reconstruct
from .run import run
from .scan import scan
from .simulate import simulate
from .stored import export, propose, report
from .train import train
from .unfold import unfold

app = typer.Typer(
    help="From deep-inelastic scattering event files to an unfolded cross section.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


for command in (
    init,
    run,
    scan,
    calibrate,
    reconstruct,
    simulate,
    train,
    unfold,
    report,
    figures,
    export,
    propose,
    plugins,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal or log can hold Q² and σ
    try:
        app()
    except InputError as error:
        sys.exit(f"disfw: error: {error}")
    except OSError as error:
        sys.exit(
            f"disfw: error: {error.filename}: {error.strerror}"
            if error.filename
            else f"disfw: error: {error}"
        )
