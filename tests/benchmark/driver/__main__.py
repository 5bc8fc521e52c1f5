"""Measures allcall beside its peers, on loopback, and prints the figures as Markdown."""

import argparse
from pathlib import Path

from .parts import PARTS, Settings

parser = argparse.ArgumentParser(prog="tests/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
parser.add_argument("--rounds", type=int, default=5, help="interleaved runs behind each median (default: 5)")
parser.add_argument("--chart", type=Path, metavar="SVG", help="where the part `library` draws its chart")
arguments = parser.parse_args()
if unknown := [name for name in arguments.parts if name not in PARTS]:
    parser.error(f"unknown part {unknown[0]}; known: {', '.join(PARTS)}")
if arguments.rounds < 1:
    parser.error("--rounds must be at least 1")

for name in arguments.parts or PARTS:
    print(f"## {name}\n\n{PARTS[name].__doc__}\n", flush=True)
    PARTS[name](Settings(arguments.rounds, arguments.chart))
