"""Where a run's results go, checked before any is written so that nothing is lost."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cupdisc.errors import CupdiscError
from cupdisc.folders import is_photo
from cupdisc.result import Result
from cupdisc.rows import FORMATS


def refuse_to_replace(outputs: Sequence[Path], photos: Sequence[str], overwrite: bool) -> None:
    """`overwrite` allows an earlier run's files to be replaced, and never a photo."""
    existing = [path for path in outputs if path.is_file()]
    inputs = {_identity(photo) for photo in photos if os.path.isfile(photo)} if existing else set()
    for path in existing:
        if _identity(path) in inputs or is_photo(os.path.realpath(path)):
            raise CupdiscError(f"{path} is a photo or an input, and cannot also be an output")
        if not overwrite:
            raise CupdiscError(f"{path} exists: choose another place, or give --overwrite")
    if len({os.path.abspath(path) for path in outputs}) < len(outputs):
        raise CupdiscError("--output is also one of the overlays or masks; choose another name")


@contextmanager
def row_writer(output: Path | None, format_name: str) -> Iterator[Callable[[Result], None]]:
    """Each row goes out whole as soon as it is given, or not at all and with an error.

    A name that is not valid text goes out as the bytes that it came in as.
    """
    text = io.StringIO(newline="")
    with _sink(output) as send:

        def flush() -> None:
            send(text.getvalue().encode("utf-8", "surrogateescape"))
            text.seek(0)
            text.truncate()

        def write(result: Result) -> None:
            as_text(result)
            flush()

        as_text = FORMATS[format_name](text)
        flush()
        yield write


@contextmanager
def _sink(output: Path | None) -> Iterator[Callable[[bytes], None]]:
    if output is None:

        def show(data: bytes) -> None:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

        yield show
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("wb", buffering=0) as file:
        whole = 0

        def append(data: bytes) -> None:
            nonlocal whole
            try:
                rest = data
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                if output.is_file():
                    file.truncate(whole)
                raise CupdiscError(f"{output} is incomplete: {error.strerror}") from error
            whole += len(data)

        yield append
        if output.is_file():  # some file systems report a full disk only now
            os.fsync(file.fileno())


def _identity(path: str | Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino
