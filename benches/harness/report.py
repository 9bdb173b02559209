"""Results, and their Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

ABSENT = "-"


@dataclass(frozen=True)
class Result:
    value: float
    quality: str = ABSENT


@dataclass(frozen=True)
class Row:
    """A side that did not run is None."""

    workload: str
    unit: str
    target: float
    """The least ratio to the peer or, in a row that names no peer, the highest value."""
    learnd: Result | None
    peer_name: str | None = None
    peer: Result | None = None
    details: str = ""
    """Markdown to print below the table."""

    def ratio(self) -> float | None:
        """How many times better learnd is: a rate should be high, and anything else low."""
        if not (self.learnd and self.peer):
            return None
        ratio = self.learnd.value / self.peer.value
        return ratio if self.unit.endswith("/s") else 1 / ratio

    def met(self) -> bool | None:
        if self.learnd and not self.peer_name:
            return self.learnd.value <= self.target
        ratio = self.ratio()
        return None if ratio is None else ratio >= self.target

    def cells(self) -> list[str]:
        ratio = self.ratio()
        return [
            self.workload,
            f"{figure(self.learnd.value)} {self.unit}" if self.learnd else ABSENT,
            f"{self.peer_name} {figure(self.peer.value)} {self.unit}" if self.peer else ABSENT,
            ABSENT if ratio is None else f"{ratio:.2f}x",
            f"{self.target:g}x" if self.peer_name else f"at most {self.target:g} {self.unit}",
            {True: "yes", False: "**no**", None: ABSENT}[self.met()],
            *(side.quality if side else ABSENT for side in (self.learnd, self.peer)),
        ]


def figure(value: float) -> str:
    rounded = float(f"{value:.3g}")
    for scale, suffix in ((1e6, "M"), (1e3, "k")):
        if rounded >= scale:
            return f"{rounded / scale:g}{suffix}"
    return f"{rounded:g}"


def markdown(headers: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return tabulate(lines, headers, tablefmt="github", disable_numparse=True)


def report(rows: Sequence[Row]) -> str:
    headers = ["Workload", "learnd", "Peer", "Ratio", "Target", "Met"]
    table = markdown([*headers, "learnd's quality", "Peer's quality"], map(Row.cells, rows))
    return "\n\n".join([table, *(row.details for row in rows if row.details)])
