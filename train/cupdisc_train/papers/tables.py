"""A paper's tables as data: each row's settings, and the figures that were published for it."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cupdisc.errors import CupdiscError


@dataclass(frozen=True)
class Size:
    recipe: str
    settings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Row:
    """`settings` are KEY=VALUE changes to the recipe, and `sized` those for one size only."""

    label: str
    published: dict[str, float]
    settings: tuple[str, ...] = ()
    sized: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    title: str
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Paper:
    """`ratio` names the value that the plots show."""

    title: str
    ratio: str
    protocol: str
    sizes: dict[str, Size]
    tables: dict[str, Table]

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise CupdiscError(f"{self.title} has no table {name!r}: try {', '.join(self.tables)}")
        return self.tables[name]


def read_paper(name: str) -> Paper:
    return msgspec.toml.decode(Path(__file__).with_name(f"{name}.toml").read_bytes(), type=Paper)
