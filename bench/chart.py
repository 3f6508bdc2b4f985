"""Draws groups of bars as SVG."""

from collections.abc import Mapping, Sequence
from html import escape

COLOURS = ("#d1495b", "#00798c", "#edae49", "#30638e", "#8d96a3", "#66a182")
WIDTH, HEIGHT = 920, 340
LEFT, RIGHT, TOP, BOTTOM = 44, 908, 70, 310
GRID_STEP = 0.25


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{colour}"/>'


def bars(title: str, series: Sequence[str], groups: Mapping[str, Mapping[str, float]]) -> str:
    """A group may lack some of the series. The first series' bars are labelled."""
    lines = int(max(max(group.values()) for group in groups.values()) / GRID_STEP) + 1
    scale = (BOTTOM - TOP) / (lines * GRID_STEP)
    parts = [_box(0, 0, WIDTH, HEIGHT, "white"), _text(LEFT, 22, title, "start")]
    for index, name in enumerate(series):
        left = LEFT + 125 * index
        parts += [_box(left, 36, 12, 12, COLOURS[index]), _text(left + 17, 47, name, "start")]
    for value in (line * GRID_STEP for line in range(lines + 1)):
        y = BOTTOM - value * scale
        parts.append(_box(LEFT, y, RIGHT - LEFT, 1, "#555" if value == 1 else "#e4e4e4"))
        parts.append(_text(LEFT - 6, y + 4, f"{value:.2f}", "end"))
    span = (RIGHT - LEFT) / len(groups)
    bar = span / (len(series) + 1.5)
    for place, (label, group) in enumerate(groups.items()):
        parts.append(_text(LEFT + (place + 0.5) * span, BOTTOM + 18, label))
        for name, value in group.items():
            index = series.index(name)
            x, y = LEFT + place * span + (index + 0.75) * bar, BOTTOM - value * scale
            parts.append(_box(x, y, bar - 1, BOTTOM - y, COLOURS[index]))
            if index == 0:
                parts.append(_text(x + bar / 2, y - 5, f"{value:.2f}"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
