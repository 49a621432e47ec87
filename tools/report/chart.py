"""The chart of docs/performance.md, as SVG."""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from figures import RATIO, Results, rounded

GROUPS = {
    "The first call after a decode": {
        "loop_top20": "Top-20 logprobs",
        "loop_greedy": "Greedy sampling",
        "loop_default": "llama.cpp's default sampling",
        "loop_top_p": "Top-p alone",
        "loop_step": "A step with 8 drafts and JSON",
        "schema": "Sampling under a JSON schema",
    },
    "Warm, on a large vocabulary": {
        "top20": "Top-20 logprobs",
        "greedy": "Greedy sampling",
        "default": "llama.cpp's default sampling",
        "top_p": "Top-p alone",
        "step": "A step with 8 drafts and JSON",
        "all_nodes_vs_renumbered": "The mass of every prefix",
    },
}
COLOURS = ("#2f6fb3", "#9db8d6")
TITLE = "Times faster than the peer, on a logarithmic scale"
TICKS = (1, 3, 10, 30, 100)
WIDTH, LEFT, TOP, ROW, DECADE = 760, 250, 40, 24, 180


def length_of(ratio: float) -> int:
    return round(DECADE * math.log10(max(ratio, 1)))


def add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(parent, tag, named).text = text


def draw(results: Results) -> str:
    bottom = TOP + ROW * sum(1 + len(bars) for bars in GROUPS.values())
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
    rows = iter(range(TOP, bottom, ROW))
    for (heading, bars), colour in zip(GROUPS.items(), COLOURS, strict=True):
        add(svg, "text", heading, x=8, y=next(rows) + 16, font_weight="bold")
        for (name, label), y in zip(bars.items(), rows, strict=False):
            ratio = results.number(name, RATIO)
            length = length_of(ratio)
            add(svg, "text", label, x=LEFT - 8, y=y + 16, text_anchor="end")
            add(svg, "rect", x=LEFT, y=y + 4, width=length, height=ROW - 8, fill=colour)
            add(svg, "text", f"{rounded(ratio)}×", x=LEFT + length + 6, y=y + 16)
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"
