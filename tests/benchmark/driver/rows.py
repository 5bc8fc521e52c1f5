"""Files of rows as users have them, and the command's cost for each."""

import csv
import io
import json
import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .clients import FOLDER, varint
from .processes import Words, run, scratch_file, serving

SHIPMENTS = 30_000
PASSAGES = 3000
FLOATS = 768


def shipment(number: int, chance: random.Random) -> dict[str, Any]:
    return {
        "reference": f"shipment-{number:010}",
        "stage": chance.choice(["PACKED", "UNDER_WAY"]),
        "ordered": f"2031-03-{chance.randint(1, 31):02}T{chance.randint(0, 23):02}:15:00Z",
        "recipient": {
            "account": 4_000_000_000 + number,
            "name": f"Recipient Number {number}",
            "email": f"recipient{number}@example.org",
            "business": True,
            "destination": {
                "street": f"{chance.randint(1, 400)} Station Approach",
                "town": "Inverness",
                "postcode": f"IV{chance.randint(1, 63)} 4QT",
                "latitude": round(chance.uniform(55, 59), 6),
                "longitude": round(chance.uniform(-7, -2), 6),
            },
        },
        "parcel": {
            "barcode": f"PB{chance.randrange(10**8):08}",
            "contents": "Two bicycle wheels",
            "pieces": chance.randint(1, 9),
            "kilograms": round(chance.uniform(0.1, 30), 2),
        },
        "carrier": "Post",
        "insuredCents": chance.randint(1, 500_000),
        "fragile": True,
        "instructions": "Ring twice, and wait a while",
    }


def cells(message: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in message.items():
        if isinstance(value, dict):
            yield from cells(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)


@dataclass
class Job:
    name: str
    count: int
    method: str
    requests: Path
    is_csv: bool = False
    server_flags: tuple[str, ...] = ()

    def measure(self, command: Path, texts: set[int]) -> list[float]:
        """CPU microseconds a row. A hash of the responses' text is added to `texts`."""
        formats: Words = ["--input-format=csv", "--format=csv"] if self.is_csv else []
        with serving(*self.server_flags) as server:
            call: Words = ["call", server.addresses[0], self.method, "--requests", self.requests]
            done = run([command, *call, "--proto", FOLDER / "rows.proto", *formats])
        responses = self.responses(done.output.read_text())
        done.output.unlink()
        if len(responses) != self.count or not all(responses):
            raise SystemExit(f"{self.name}: {command} did not give {self.count} responses")
        texts.add(hash(tuple(responses)))
        return [done.cpu_seconds * 1e6 / self.count]

    def responses(self, output: str) -> list[str]:
        """Each row's response as it was written, without the address and the time, which differ between runs."""
        if not self.is_csv:
            return [row.partition('"response":')[2].rpartition(',"attempts":')[0] for row in output.splitlines()]
        rows = csv.DictReader(io.StringIO(output))
        return [",".join(cell for name, cell in row.items() if name.startswith("response.")) for row in rows]


def jobs() -> list[Job]:
    chance = random.Random(1)
    shipments = [shipment(number, chance) for number in range(SHIPMENTS)]
    lines = scratch_file("".join(json.dumps(message) + "\n" for message in shipments))
    table = io.StringIO()
    writer = csv.DictWriter(table, dict(cells(shipments[0])))
    writer.writeheader()
    writer.writerows(dict(cells(message)) for message in shipments)

    floats = struct.pack(f"<{FLOATS}f", *(chance.gauss(0, FLOATS**-0.5) for _ in range(FLOATS)))
    embedding = scratch_file(b"\x0a" + varint(len(floats)) + floats)
    passages = scratch_file((json.dumps({"text": "a few words " * 16}) + "\n") * PASSAGES)
    return [
        Job("20 fields, JSON to JSON", SHIPMENTS, "rows.Rows/Ship", lines),
        Job("20 fields, CSV to CSV", SHIPMENTS, "rows.Rows/Ship", scratch_file(table.getvalue()), is_csv=True),
        Job(f"{FLOATS} floats to JSON", PASSAGES, "rows.Rows/Embed", passages, server_flags=(f"--reply={embedding}",)),
    ]
