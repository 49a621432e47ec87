"""The report rewrites the figures that the pages mark, all of them or none."""

import re
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tools" / "report"))
from chart import GROUPS
from figures import ReportError, Results, figure, rounded
from write import CHART, PAGES, filled, write

PAGE = """\
<!-- rows: ours $ | field $ 4 | ratio $ | aim $ -->
| Name | Case | Ours | MB | Ratio | Aim |
|---|---|--:|--:|--:|---|
| `fast` | a `call` | 1 | 1 | 1× | 10×: **missed** |
| `slow` | | | | | 4× |
| <!--wide-->AVX-512 | kept | 1 | 1 | 1× | 40×: met |

<!-- not shown: spare_* -->
"""
WRITTEN = """\
| `fast` | a `call` | 12.3 | 1,200.50 | 10.0× | 10×: met |
| `slow` |  | 1,234 | 0.0 | 4.00× | 4×: **missed** |
| <!--wide-->AVX-512 | kept | not measured | not measured | not measured | 40× |
"""
README = "On <!--text cpu-->?<!--/--> it saves <!--saved fast 877-->5%<!--/-->.\n"
BARS = [name for bars in GROUPS.values() for name in bars]
RESULTS = """\
NAME OURS PEER RATIO
fast 12.3 123 10.0 1200.50
slow 1234.4 4937 3.9996 0.0

NAME TEXT
cpu A 2 GHz CPU
wide skipped
spare_1 1
""" + "".join(f"{name} 1 20 20\n" for name in BARS)


class Report(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.root / "docs").mkdir()
        self.set_pages(PAGE)

    def set_pages(self, page):
        (self.root / PAGES[0]).write_text(f"{page}<!-- not shown: {' '.join(BARS)} -->\n", "utf-8")
        (self.root / PAGES[1]).write_text(README, "utf-8")

    def files(self):
        paths = filter(Path.is_file, self.root.rglob("*"))
        return {str(path.relative_to(self.root)): path.read_text("utf-8") for path in paths}

    def assert_refused(self, results, cause):
        before = self.files()
        with self.assertRaisesRegex(ReportError, cause):
            write(self.root, Results(results))
        self.assertEqual(self.files(), before)

    def test_figures_and_verdicts_come_from_the_results(self):
        write(self.root, Results(RESULTS))
        files = self.files()
        self.assertEqual(set(files), {*PAGES, CHART})
        self.assertIn(WRITTEN, files[PAGES[0]])
        self.assertEqual(files[PAGES[1]], README.replace("?", "A 2 GHz CPU").replace("5%", "11.1%"))
        self.assertEqual(files[CHART].count(">20.0×<"), len(BARS))
        write(self.root, Results(RESULTS))
        self.assertEqual(self.files(), files)

    def test_bad_results_change_nothing(self):
        for results, cause in [
            (RESULTS.replace("cpu", "gpu"), "(?s)named cpu.*place for the result gpu"),
            (RESULTS + "fast 1 2 2", "two result lines are named fast"),
            (RESULTS.replace("12.3", "nan"), "field 1 is not a number"),
            (RESULTS.replace(" 1200.50", ""), "field 4 is not a number"),
        ]:
            with self.subTest(cause):
                self.assert_refused(results, cause)

    def test_a_broken_page_changes_nothing(self):
        for page, cause in [
            (PAGE.replace("ours $", "mine $"), "'mine fast ' is not a formula"),
            (PAGE.replace("| | | | | 4×", "| | | | 4×"), "does not have its table's columns"),
            (PAGE.replace("`slow`", "slow"), "lacks a name"),
            (PAGE.replace("| 4× |", "| fast |"), "does not start with a ratio"),
            (PAGE.replace(" -->\n|", " -->\n\n|"), "no table under it"),
            (PAGE + "<!--ratio fast-->1×<!--/--> as fast\n", "a line starts with"),
        ]:
            with self.subTest(cause):
                self.set_pages(page)
                self.assert_refused(RESULTS, cause)

    def test_a_pattern_gives_the_largest(self):
        self.assertEqual(Results("a/x 9.5\na/y 10.5\nb/x 99").number("a/*", 0), 10.5)

    def test_a_limit_is_judged_too(self):
        verdicts = [figure(Results("a 2000 2001"), f"at_most a {n} 2000", "") for n in (1, 2)]
        self.assertEqual(verdicts, ["2,000: met", "2,000: **missed**"])

    def test_rounding(self):
        values = [0, 0.012345, 0.9994, 0.9996, 9.996, 99.96, 12345.6]
        expected = ["0", "0.0123", "0.999", "1.00", "10.0", "100", "12,346"]
        self.assertEqual([rounded(value) for value in values], expected)

    def test_the_real_pages_are_well_formed(self):
        for name in PAGES:
            faults = []
            page = filled((ROOT / name).read_text("utf-8"), Results("* skipped"), faults)
            self.assertEqual(faults, [])
            self.assertNotRegex(re.sub(r"(?m)^\|.*", "", page), r"\d (µs|MB|tokens/s)")
