"""Tables in Markdown, the verdicts on goals, and the chart."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape


def figure(value: float) -> str:
    """About three significant digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


class Goals:
    """What the figures should be. Verdicts go to the terminal, and never into the page."""

    def __init__(self) -> None:
        self.verdicts: list[str] = []

    def at_most(self, name: str, value: float, goal: float) -> float:
        """Notes the verdict on `value`, and returns it."""
        self.verdicts.append(f"{'met   ' if value <= goal else 'MISSED'} {name}: {figure(value)}, at most {goal:g}")
        return value


def table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in row), "|")
    print(flush=True)


def replace_section(page: str, name: str, section: str) -> str:
    """The page with `section` between the comments `<!-- NAME -->` and `<!-- end -->`."""
    start = page.index(mark := f"<!-- {name} -->\n") + len(mark)
    return page[:start] + section + page[page.index("<!-- end -->", start) :]


def chart(title: str, panels: Mapping[str, Mapping[str, float]], ours: str) -> str:
    """An SVG with a panel of bars for each load, two panels to a row, each on its own scale."""
    panel_width, label_width, longest_bar, pitch = 380, 80, 240, 22
    panel_height = pitch * (max(map(len, panels.values())) + 2)
    width, height = 2 * panel_width, 44 + panel_height * -(-len(panels) // 2)
    shapes = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{escape(title)}</text>',
    ]
    for place, (load, bars) in enumerate(panels.items()):
        left, top = place % 2 * panel_width + label_width, 56 + place // 2 * panel_height
        shapes.append(f'<text x="{left}" y="{top}" font-weight="bold">{escape(load)}</text>')
        for line, (client, value) in enumerate(sorted(bars.items(), key=lambda bar: bar[1]), start=1):
            length, base = value / max(bars.values()) * longest_bar, top + line * pitch
            colour = "#0b6bcb" if client == ours else "#a8b0b8"
            shapes += [
                f'<text x="{left - 8}" y="{base}" text-anchor="end">{escape(client)}</text>',
                f'<rect x="{left}" y="{base - 13}" width="{length:.1f}" height="16" fill="{colour}"/>',
                f'<text x="{left + length + 6:.1f}" y="{base}">{figure(value)}</text>',
            ]
    frame = f'viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="13" fill="#1c2128"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
