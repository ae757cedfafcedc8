"""The `cupdisc` command.

A subcommand is a module with a docstring, `configure(parser)` and `run(arguments)`. Other packages
add theirs through the `cupdisc.commands` entry points; one that needs an extra names it in `EXTRA`
and imports its libraries only in `run`.
"""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

from cupdisc import __version__
from cupdisc.commands import build, demo, screen, selftest, watch
from cupdisc.errors import CupdiscError

BUILT_IN: dict[str, ModuleType] = {
    "screen": screen,
    "watch": watch,
    "demo": demo,
    "build": build,
    "selftest": selftest,
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    commands = BUILT_IN if words and words[0] in BUILT_IN else BUILT_IN | _added_commands()
    parser = argparse.ArgumentParser(
        prog="cupdisc", description="Optic disc, cup and cup-to-disc ratio from fundus photos."
    )
    parser.add_argument("--version", action="version", version=f"cupdisc {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in commands.items():
        module.configure(
            subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = parser.parse_args(words)
    _set_up_logging()
    command = commands[arguments.command]
    try:
        return int(command.run(arguments))
    except ModuleNotFoundError as error:
        if not hasattr(command, "EXTRA"):
            raise
        install = f'pip install ".[{command.EXTRA}]"'
        return _fail(
            f"`{arguments.command}` needs {error.name}: in a clone of cupdisc, run {install}"
        )
    except BrokenPipeError:  # as under `head`; the second line keeps the exit's flush quiet
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CupdiscError, OSError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130


def _set_up_logging() -> None:
    """A decoder's warnings may quote a patient's details from the file, so they are not shown."""
    logging.basicConfig(format="cupdisc: %(message)s", level=logging.ERROR)
    logging.getLogger("cupdisc").setLevel(logging.INFO)
    for decoder in ("pydicom", "PIL"):
        logging.getLogger(decoder).propagate = False
        logging.getLogger(decoder).addHandler(logging.NullHandler())
        warnings.filterwarnings("ignore", module=decoder)


def _added_commands() -> dict[str, ModuleType]:
    from importlib.metadata import entry_points  # slow, and screening does not need it

    return {point.name: point.load() for point in entry_points(group="cupdisc.commands")}


def _fail(message: str) -> int:
    print(f"cupdisc: error: {message}", file=sys.stderr)
    return 2
