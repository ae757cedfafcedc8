"""What a search has measured so far. Every choice follows from it, so a killed search resumes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cupdisc.errors import CupdiscError
from cupdisc.outputs.files import write_atomically

FILE = "journal.json"

Entry = TypeVar("Entry")


class Journal:
    """`search` holds all that its entries depend on."""

    def __init__(self, folder: Path, search: dict[str, Any]) -> None:
        self.path, self.entries = folder / FILE, dict[str, Any]()
        if self.path.exists():
            try:
                self.entries = msgspec.json.decode(self.path.read_bytes(), type=dict[str, Any])
            except msgspec.DecodeError as error:
                raise CupdiscError(f"{self.path} is damaged: {error}") from error
        elif folder.exists() and any(path.suffix != ".partial" for path in folder.iterdir()):
            raise CupdiscError(f"{folder} is not empty and holds no search; choose a new --out")
        self.resumed = bool(self.entries)
        earlier = self.once("search", dict[str, Any], lambda: search)
        if other := [key for key in search if earlier.get(key) != search[key]]:
            raise CupdiscError(
                f"{folder} holds a search that differs in {', '.join(other)}; choose a new --out"
            )

    def once(self, key: str, kind: type[Entry], work: Callable[[], Entry]) -> Entry:
        """What `work` gave the first time."""
        if key not in self.entries:
            self.entries[key] = msgspec.to_builtins(work())
            write_atomically(self.path, msgspec.json.format(msgspec.json.encode(self.entries)))
        return msgspec.convert(self.entries[key], kind)
