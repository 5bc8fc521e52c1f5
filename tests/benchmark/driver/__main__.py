"""Measures allcall beside its peers, on loopback, and prints the figures as Markdown."""

import argparse
import io
import sys
import time
from contextlib import redirect_stdout

from .parts import PARTS, Settings
from .processes import ROOT
from .report import Goals, replace_section

PAGE = ROOT / "docs/performance.md"

parser = argparse.ArgumentParser(prog="tests/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
parser.add_argument("--rounds", type=int, default=5, help="interleaved runs behind each median (default: 5)")
parser.add_argument("--write", action="store_true", help="also put the tables and the chart in docs/performance.md")
arguments = parser.parse_args()
if unknown := [name for name in arguments.parts if name not in PARTS]:
    parser.error(f"unknown part {unknown[0]}; known: {', '.join(PARTS)}")
if arguments.rounds < 1:
    parser.error("--rounds must be at least 1")

settings = Settings(arguments.rounds, PAGE.with_suffix(".svg") if arguments.write else None, Goals())
for name in arguments.parts or PARTS:
    started = time.perf_counter()
    with redirect_stdout(io.StringIO()) as tables:
        PARTS[name](settings)
    section = f"{PARTS[name].__doc__}\n\n{tables.getvalue()}"
    print(f"## {name} ({time.perf_counter() - started:.0f} s)\n\n{section}", end="", flush=True)
    if arguments.write:
        PAGE.write_text(replace_section(PAGE.read_text(), name, section))
print(*settings.goals.verdicts, sep="\n", file=sys.stderr)
