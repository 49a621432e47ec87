"""usage: write.py RESULTS...

Writes the benchmarks' results into docs/performance.md and README.md, and draws the chart. The pages
mark their figures with comments, and the rest of them is left as it is:

    <!-- rows: ours $ | ratio $ | aim $ -->    above a table, fills the last cells of each row
    about <!--ratio top20-->44×<!--/-->        a figure in a sentence
    <!-- not shown: model_rows_* -->           results that no page needs

`$` is the row's name: what its first cell has in backquotes or in a comment. figures.py has the
formulas. Nothing is written unless every figure has a result, and every result a place.
"""

import re
import sys
from contextlib import suppress
from pathlib import Path

from chart import draw
from figures import ReportError, Results, Skipped, figure

PAGES, CHART = ("docs/performance.md", "README.md"), "docs/performance.svg"
TABLE = re.compile(r"^(<!-- rows: (.*) -->\n\|.*\n\|.*\n)((?:\|.*\n)+)", re.MULTILINE)
IN_SENTENCE = re.compile(r"<!--(\w+ [^<>]+)-->([^<>\n]*)<!--/-->")
NOT_SHOWN = re.compile(r"<!-- not shown: (.*) -->")
ROW_NAME = re.compile(r"(?:`|<!--)([\w/.-]+)(?:`|-->)")


def filled(page: str, results: Results, faults: list[str]) -> str:
    def text_of(formula: str, before: str) -> str:
        try:
            return figure(results, formula, before)
        except ReportError as error:
            faults.append(str(error))
            return before

    def row(line: str, formulas: list[str]) -> str:
        cells = [cell.strip() for cell in line.strip()[1:-1].split("|")]
        n_kept = len(cells) - len(formulas)
        if n_kept < 1 or not (name := ROW_NAME.search(cells[0])):
            raise ReportError(f"this row lacks a name or some cells: {line}")
        for index, formula in enumerate(formulas, n_kept):
            cells[index] = text_of(formula.replace("$", name[1]), cells[index])
        return f"| {' | '.join(cells)} |\n"

    def table(found: re.Match[str]) -> str:
        n_bars = found[1].splitlines()[-1].count("|")
        for line in found[3].splitlines():
            if line.count("|") != n_bars:
                raise ReportError(f"this row does not have its table's columns: {line}")
        return found[1] + "".join(row(line, found[2].split("|")) for line in found[3].splitlines())

    for pattern in " ".join(NOT_SHOWN.findall(page)).split():
        with suppress(Skipped):
            results.matching(pattern)
    page, n_tables = TABLE.subn(table, page)
    page, n_figures = IN_SENTENCE.subn(
        lambda it: f"<!--{it[1]}-->{text_of(*it.groups())}<!--/-->", page
    )
    if n_tables != page.count("<!-- rows:") or n_figures != page.count("<!--/-->"):
        faults.append("a comment has no table under it, or a figure's is broken")
    # Markdown would take the rest of that line for HTML.
    faults += [f"a line starts with {it}" for it in re.findall(r"(?m)^[ -]*(<!--\w.*?-->)", page)]
    return page


def write(root: Path, results: Results) -> None:
    faults: list[str] = []
    texts = {name: filled((root / name).read_text("utf-8"), results, faults) for name in PAGES}
    faults += [f"no page has a place for the result {name}" for name in sorted(results.unused)]
    if faults:
        raise ReportError("\n".join(dict.fromkeys(faults)))
    texts[CHART] = draw(results)
    for name, text in texts.items():
        (root / f"{name}.new").write_text(text, "utf-8")
    for name in texts:
        (root / f"{name}.new").replace(root / name)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        lines = "\n".join(Path(path).read_text("utf-8") for path in sys.argv[1:])
        write(Path(__file__).parents[2], Results(lines))
    except (ReportError, OSError) as error:
        sys.exit(f"error: the pages were not written:\n{error}")
