"""Prints the chart of docs/performance.md as SVG, from that page's own tables."""

import math
import re
import sys
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

BARS = {
    "step": "A whole step, 8 tokens drafted",
    "top20": "Top-20 logprobs, AVX-512",
    "top20_avx2": "Top-20 logprobs, AVX2",
    "json": "Chat logprob JSON",
    "json_completions": "Completions logprob JSON",
    "greedy": "Greedy sampling",
    "default": "llama.cpp's default sampling",
    "penalties": "The same with a penalty",
    "temperature": "Temperature alone",
    "top_p": "Top-p alone",
    "all_nodes_vs_renumbered": "The mass of every prefix",
    "next_byte": "The next byte",
}
TITLE = "Times faster than the peer, on a logarithmic scale"
TICKS = (1, 3, 10, 30, 100)
WIDTH, LEFT, TOP, ROW, DECADE = 720, 230, 40, 24, 200


def ratio_of(name: str, page: str) -> str:
    """The ratio that ends the first table row of that name."""
    row = re.search(rf"^\| `{name}` \|.*\| ([\d.]+)× \|$", page, re.MULTILINE)
    if row is None:
        sys.exit(f"the page has no ratio for `{name}`")
    return row[1]


def length_of(ratio: float) -> int:
    return round(DECADE * math.log10(ratio))


def add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(parent, tag, named).text = text


def draw(page: str) -> Element:
    bottom = TOP + ROW * len(BARS)
    size = {"width": str(WIDTH), "height": str(bottom + 30)}
    font = {"font-family": "sans-serif", "font-size": "13"}
    svg = Element("svg", size | font, xmlns="http://www.w3.org/2000/svg")
    add(svg, "title", TITLE)
    add(svg, "rect", width="100%", height="100%", fill="white")
    add(svg, "text", TITLE, x=LEFT, y=24, font_weight="bold")
    for tick in TICKS:
        x = LEFT + length_of(tick)
        add(svg, "line", x1=x, x2=x, y1=TOP, y2=bottom, stroke="#ddd")
        add(svg, "text", f"{tick}×", x=x, y=bottom + 18, text_anchor="middle", fill="#555")
    for index, (name, label) in enumerate(BARS.items()):
        ratio, y = ratio_of(name, page), TOP + ROW * index
        length = length_of(float(ratio))
        add(svg, "text", label, x=LEFT - 8, y=y + 16, text_anchor="end")
        add(svg, "rect", x=LEFT, y=y + 4, width=length, height=ROW - 8, fill="#2f6fb3")
        add(svg, "text", f"{ratio}×", x=LEFT + length + 6, y=y + 16)
    indent(svg)
    return svg


if __name__ == "__main__":
    chart = draw(Path(sys.argv[1]).read_text(encoding="utf-8"))
    sys.stdout.buffer.write(tostring(chart, encoding="utf-8") + b"\n")
