"""The benchmarks' result lines, and the formulas that make a page's figures from them."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from fnmatch import fnmatchcase

OURS, PEER, RATIO = range(3)
VERDICTS = {True: "met", False: "**missed**"}


class ReportError(Exception):
    pass


class Skipped(Exception):
    """The benchmark said that it cannot measure the line here."""


class Results:
    """Lines of NAME FIELD..., or of PATTERN skipped. Those that start with NAME are headings."""

    def __init__(self, text: str) -> None:
        self.lines: dict[str, list[str]] = {}
        self.skipped: list[str] = []
        for name, *fields in filter(None, map(str.split, text.splitlines())):
            if name in self.lines:
                raise ReportError(f"two result lines are named {name}")
            if fields == ["skipped"]:
                self.skipped.append(name)
            elif name != "NAME":
                self.lines[name] = fields
        self.unused = set(self.lines)

    def matching(self, pattern: str) -> list[str]:
        names = [name for name in self.lines if fnmatchcase(name, pattern)]
        if not names and any(fnmatchcase(pattern, skipped) for skipped in self.skipped):
            raise Skipped
        if not names:
            raise ReportError(f"no result line is named {pattern}")
        self.unused -= set(names)
        return names

    def text(self, name: str) -> str:
        return " ".join(self.lines[self.matching(name)[0]])

    def field(self, pattern: str, index: int) -> Decimal:
        """A field of a line, or the largest of several lines'."""
        return max(self._field(name, index) for name in self.matching(pattern))

    def number(self, pattern: str, index: int) -> float:
        return float(self.field(pattern, index))

    def _field(self, name: str, index: int) -> Decimal:
        fields = self.lines[name]
        if index >= len(fields) or not re.fullmatch(r"\d+(\.\d+)?", fields[index]):
            raise ReportError(f"field {index + 1} is not a number in: {name} {' '.join(fields)}")
        return Decimal(fields[index])


def rounded(value: float) -> str:
    """Three significant digits, or every whole one."""
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}")))) if value else 2
    return f"{value:,.{max(0, 2 - magnitude)}f}"


def saved(results: Results, name: str, decode: str) -> str:
    """The share of a token's time that we save, where a decode takes so many µs or a line's."""
    ours, peer = results.number(name, OURS), results.number(name, PEER)
    in_model = float(decode) if decode.isdigit() else results.number(decode, PEER)
    return f"{100 * (peer - ours) / (in_model + peer):.1f}%"


def verdict(results: Results, name: str, cell: str) -> str:
    """Keeps the aim that the cell starts with, if it has one, and judges the ratio by it."""
    if not cell:
        return ""
    if not (aim := re.match(r"([\d.]+)×", cell)):
        raise ReportError(f"the aim of {name} is '{cell}', which does not start with a ratio")
    try:
        return f"{aim[0]}: {VERDICTS[results.number(name, RATIO) >= float(aim[1])]}"
    except Skipped:
        return aim[0]


def at_most(results: Results, name: str, n: str, limit: str) -> str:
    is_met = results.number(name, int(n) - 1) <= float(limit)
    return f"{int(limit):,}: {VERDICTS[is_met]}"


FORMULAS: dict[str, Callable[..., str]] = {
    "text": Results.text,
    "ours": lambda results, name: rounded(results.number(name, OURS)),
    "peer": lambda results, name: rounded(results.number(name, PEER)),
    "ours_ms": lambda results, name: rounded(results.number(name, OURS) / 1000),
    "peer_ms": lambda results, name: rounded(results.number(name, PEER) / 1000),
    "ratio": lambda results, name: rounded(results.number(name, RATIO)) + "×",
    # As the benchmark wrote it, counting from 1.
    "field": lambda results, name, n: f"{results.field(name, int(n) - 1):,}",
    "saved": saved,
    "at_most": at_most,
}


def figure(results: Results, formula: str, before: str) -> str:
    """The text of a formula such as `ratio top20`, in place of the text `before`."""
    function, *arguments = formula.split()
    try:
        if function == "aim":
            return verdict(results, arguments[0], before)
        return FORMULAS[function](results, *arguments)
    except Skipped:
        return "not measured"
    except (LookupError, TypeError, ValueError) as error:
        raise ReportError(f"'{formula}' is not a formula") from error
