"""The parts of the benchmark. Each prints a table, and its docstring is the table's caption."""

import os
import platform
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from . import clients, python_library, result_files
from .clients import FOLDER, METHOD, Client, Load
from .flows import as_batches, as_flow
from .limited_servers import CASES
from .processes import BENCHMARK, COMMAND, ROOT, Run, Server, Words, medians, run, serving, with_open_files
from .report import Goals, chart, figure, table
from .rows import jobs

SMALL = Load("100,000 × 32 B", 100_000, 32)
MEDIUM = Load("50,000 × 1 KiB", 50_000, 1 << 10)
LARGE = Load("5,000 × 64 KiB", 5_000, 64 << 10)
FLEET = Load("100 addresses × 200", 20_000, 32, ports=100)
# With each load: the most that a call should cost, as a multiple of h2load's cost.
LOADS = [(SMALL, 0.75), (MEDIUM, 0.75), (LARGE, 1.1), (FLEET, 1.1)]
MANY_ROWS = 10_000_000


@dataclass
class Settings:
    rounds: int
    chart: Path | None
    goals: Goals

    def compare(self, load: Load, rivals: Mapping[str, Client]) -> dict[str, list[float]]:
        return medians(self.rounds, {name: partial(load.measure, client) for name, client in rivals.items()})

    def costs(self, load: Load, rivals: Mapping[str, Client]) -> dict[str, float]:
        return {name: figures[0] for name, figures in self.compare(load, rivals).items()}


def machine(_: Settings) -> None:
    """The machine, and the versions that were measured."""

    def first(pattern: str, text: str) -> str:
        return found[1] if (found := re.search(pattern, text)) else "unknown"

    def version(*words: str) -> str:
        said = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True).stdout
        return first(r"(\d+\.\d+\.\d+)", said)

    locked = (ROOT / "Cargo.lock").read_text()
    versions = {
        "rustc": version("rustc", "--version"),
        **{name: first(f'name = "{name}"\nversion = "(.*)"', locked) for name in ("tokio", "tonic")},
        "h2load": version("h2load", "--version"),
        "grpcurl": version("grpcurl", "-version"),
        "grpc-go": version(os.environ["GRPC_GO_CLIENT"], "--version"),
        "grpcio": version(os.environ["GRPCIO_PYTHON"], "-c", "import grpc; print(grpc.__version__)"),
        "grpc-js": version("node", "-p", "require('@grpc/grpc-js/package.json').version"),
    }
    processor = first(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{os.cpu_count()} cores of {processor}, Linux {platform.release().split('-')[0]}"
    table(["Hardware", "Software"], [[hardware, ", ".join(map(" ".join, versions.items()))]])


def library(settings: Settings) -> None:
    """Client CPU, in µs a call, at 256 in flight."""
    rivals = {
        "allcall": clients.library,
        "allcall, one thread": clients.rust("library", "--current-thread"),
        "tonic": clients.tonic,
        "h2load": clients.h2load,
    }
    rows: list[list[str | float]] = []
    panels = {}
    for load, goal in LOADS:
        cost = settings.costs(load, rivals)
        ratio = settings.goals.at_most(f"{load.name}, against h2load", cost["allcall"] / cost["h2load"], goal)
        rows.append([load.name, *cost.values(), ratio])
        panels[load.name] = {name: cost[name] for name in ("allcall", "tonic", "h2load")}
    table(["Load", *rivals, "allcall ÷ h2load"], rows)
    if settings.chart:
        settings.chart.write_text(chart("Client CPU, µs a call (less is better)", panels, ours="allcall"))


def peers(settings: Settings) -> None:
    """Client CPU, in µs a call, beside other stacks. The loads are a tenth as long, and start-up counts."""
    rivals = {
        "allcall": clients.library,
        "allcall over grpc-tonic": clients.rust("library", "--protocol=grpc-tonic"),
        "grpc-go": clients.grpc_go,
        "grpcio": clients.grpcio,
        "grpc-js": clients.grpc_js,
    }
    brief = replace(settings, rounds=min(settings.rounds, 3))
    costs = [(load, brief.costs(replace(load, calls=load.calls // 10), rivals)) for load, _ in LOADS]
    table(["Load, shortened", *rivals], [[load.name, *cost.values()] for load, cost in costs])


def command(settings: Settings) -> None:
    """The whole command, from a file to rows: CPU in µs a call, for 100,000 × 32 B."""
    forms = {"`--raw`": clients.command_raw, "JSON, with `--proto`": clients.command_json}
    cost = settings.costs(SMALL, {**forms, "h2load": clients.h2load})
    settings.goals.at_most("the command with --raw, against h2load", cost["`--raw`"] / cost["h2load"], 1.25)
    lines: list[list[str | float]] = [[name, cost[name], cost["h2load"], cost[name] / cost["h2load"]] for name in forms]
    table(["Rows", "The command", "h2load", "The command ÷ h2load"], lines)


def expressions(settings: Settings) -> None:
    """The whole command with a schema and a simple expression: CPU in µs a call, for 100,000 × 32 B."""
    expect, select = ["--expect", '.payload != ""'], ["--select", ".payload"]
    forms = {"none": [], "`--expect`": expect, "`--select`": select, "both": [*expect, *select]}
    cost = settings.costs(SMALL, {name: partial(clients.command_with, flags) for name, flags in forms.items()})
    for name in ("`--expect`", "`--select`"):
        settings.goals.at_most(f"the command with {name}, against none", cost[name] / cost["none"], 1.25)
    table(["Expression", "The command", "Ratio"], [[name, cost[name], cost[name] / cost["none"]] for name in forms])


def formats(settings: Settings) -> None:
    """The whole command with a schema: CPU in µs a row. Both versions write the same text for every response."""
    commands = {"The command": COMMAND, "Release 0.1.0": Path(os.environ["RELEASED_ALLCALL"])}
    lines: list[list[str | float]] = []
    for job, goal in zip(jobs(), (0.6, 0.6, 0.5), strict=True):
        texts: set[int] = set()
        trials = {name: partial(job.measure, command, texts) for name, command in commands.items()}
        [now], [released] = medians(min(settings.rounds, 3), trials).values()
        if len(texts) > 1:
            raise SystemExit(f"{job.name}: the text differs from the release's")
        lines.append(
            [job.name, now, released, settings.goals.at_most(f"{job.name}, against 0.1.0", now / released, goal)]
        )
    table(["Rows", *commands, "Ratio"], lines)


def tables(settings: Settings) -> None:
    """Whole jobs from Parquet against real servers, in seconds. The predictions are checked against scikit-learn's."""
    words: Words = [os.environ["TABLES_PYTHON"], ROOT / "tests/tables/measure.py", COMMAND, min(settings.rounds, 3)]
    predictions, ours, theirs = run(words).result
    settings.goals.at_most("upserts, against pymilvus", ours[0] / theirs[0], 1)
    lines = [
        ["100,000 rows through MLServer, 64 to a call, into Parquet", "the command", *predictions],
        ["6,400 × 384 floats into Milvus Lite, 640 to a call", "the command", *ours],
        ["The same", "a loop in pymilvus, without its start-up", *theirs],
    ]
    table(["Job", "Client", "Client CPU", "Wall"], lines)


def flows(settings: Settings) -> None:
    """The command with a flow of two steps and a run for each row, beside the same calls as two plain batches."""
    lines: list[list[str | float]] = []
    for count in (10_000, 100_000):
        measured = settings.compare(replace(SMALL, calls=count), {"flow": as_flow, "batches": as_batches})
        [cost, _, peak], [plain_cost, _, _] = measured.values()
        ratio = settings.goals.at_most(f"a flow of {count:,} rows, against batches", cost / plain_cost, 2)
        lines.append([f"{count:,}", cost, plain_cost, ratio, peak])
    table(["Rows", "The flow, µs of CPU a row", "The batches", "Ratio", "The flow's peak, MB"], lines)


def python(settings: Settings) -> None:
    """Client CPU in µs a call, at 256 in flight, without imports. allcall makes 100,000 calls, and grpc.aio 10,000."""
    loads = [
        ("bytes", replace(SMALL, name="32 B, as bytes"), 20),
        ("frame", replace(SMALL, name="32 B, a pandas DataFrame in and out"), 15),
        (
            "vectors",
            replace(SMALL, name="384 floats, into a DataFrame", server_flags=[python_library.VECTOR_REPLY]),
            10,
        ),
    ]
    lines: list[list[str | float]] = []
    with python_library.installed() as package:
        for kind, load, goal in loads:
            sizes = {"allcall": load, "aio": replace(load, calls=load.calls // 10)}
            trials = {
                name: partial(own.measure, partial(package.client, f"{name}_{kind}")) for name, own in sizes.items()
            }
            ours, theirs = (figures[0] for figures in medians(min(settings.rounds, 3), trials).values())
            settings.goals.at_most(f"{load.name}, in percent of grpc.aio", 100 * ours / theirs, 100 / goal)
            lines.append([load.name, ours, theirs, theirs / ours])
        scatter = partial(package.client, "allcall_scatter")
        short, long = (replace(SMALL, calls=calls).measure(scatter)[2] for calls in (100_000, MANY_ROWS))
    settings.goals.at_most("growth of memory, scatter", long / short, 1.25)
    table(["Load", "allcall", "grpc.aio", "Times cheaper"], lines)
    table(["Peak MB, with pandas imported", "100,000 calls", f"{MANY_ROWS:,} calls"], [["`scatter`", short, long]])


def startup(settings: Settings) -> None:
    """Starting, compiling a `.proto` file and making one call, in ms."""

    def timed(words: Words) -> list[float]:
        done = run(words, bare=True)
        return [done.wall_seconds * 1000, done.cpu_seconds * 1000]

    with serving() as server:
        call: Words = ["-d", '{"payload":"x"}', server.addresses[0], METHOD]
        programs: dict[str, Words] = {
            "allcall": [COMMAND, "call", "--proto", FOLDER / "echo.proto", *call],
            "grpcurl": ["grpcurl", "-plaintext", "-import-path", FOLDER, "-proto", "echo.proto", *call],
        }
        times = medians(5 * settings.rounds, {name: partial(timed, words) for name, words in programs.items()})
    table(["Program", "Wall", "CPU"], [[name, *figures] for name, figures in times.items()])


def memory(settings: Settings) -> None:
    """Peak resident memory, in MB, from one run each."""
    rows: list[list[str | float]] = []
    for name, client in [("`--raw`", clients.command_raw), ("JSON", clients.command_json)]:
        short, long = (replace(SMALL, calls=calls).measure(client)[2] for calls in (100_000, 1_000_000))
        settings.goals.at_most(f"MB for a million {name} rows", long, 40)
        rows.append([name, short, long, settings.goals.at_most(f"growth of memory, {name}", long / short, 1.25)])
    table(["The command", "100,000 rows", "A million rows", "Ratio"], rows)


def results(settings: Settings) -> None:
    """Peak resident memory of a job that writes a result file, and of resuming it, in MB, from one run each."""
    few, many = MANY_ROWS // 10, MANY_ROWS
    rows: list[list[str | float]] = []
    for ending in ("jsonl", "csv.zst", "parquet"):
        short, long = (result_files.peaks(ending, count, has_key=False) for count in (few, many))
        settings.goals.at_most(f"growth of memory, .{ending}", max(long) / max(short), 1.25)
        rows.append([f"`.{ending}`", *short, *long])
    short, long = (result_files.peaks("jsonl", count, has_key=True) for count in (few, many))
    settings.goals.at_most(f"MB for {many:,} keys", max(long), 500)
    rows.append(["`.jsonl` with `--key`, resumed in reverse order", *short, *long])
    table(["Output", f"{few:,} rows", "Resumed", f"{many:,} rows", "Resumed"], rows)


def budget(settings: Settings) -> None:
    """The library's peak memory, in MB."""
    large = Load("", 400, 32, reply_size=8 << 20)
    cases = {
        "2,000 of 1 MiB": (Load("", 2000, 32, reply_size=1 << 20), []),
        "400 of 8 MiB": (large, []),
        "The same, from 200 addresses": (replace(large, ports=200), []),
        "The same, in order, behind a first call that takes 3 s": (large, ["--first-takes-ms=3000"]),
        "The same, while the consumer pauses for 3 s": (large, ["--pause-ms=3000"]),
    }
    peaks = {name: load.measure(clients.rust("library", *flags))[2] for name, (load, flags) in cases.items()}
    # 64 MiB of replies, 64 MiB of HTTP/2 windows, and a quarter over.
    table(
        ["Replies", "Peak"], [[name, settings.goals.at_most(f"MB: {name}", peak, 168)] for name, peak in peaks.items()]
    )


def addresses(settings: Settings) -> None:
    """The command, with one call to each of 10,000 addresses and 1,024 file descriptors."""

    def client(load: Load, server: Server) -> Run:
        return clients.rows_checked(load, run(with_open_files(1024, clients.command_words(load, server, raw=True))))

    figures = Load("10,000 addresses", 10_000, 32, ports=10_000).measure(client)
    table(["Calls that succeeded", "CPU, µs a call", "Wall, s", "Peak, MB"], [["10,000", *figures]])


def stragglers(settings: Settings) -> None:
    """The command with `--unordered`: seconds until nine addresses have all their rows. 4,000 calls of 50 ms each."""
    load = Load("stragglers", 4000, 32)

    def time_the_others(*tenth_flags: str) -> list[float]:
        with serving("--delay-ms=50", ports=9) as nine, serving(*tenth_flags) as tenth:
            words = clients.command_words(load, Server(tenth.addresses + nine.addresses, None), raw=True)
            started, awaited = time.perf_counter(), load.calls // 10 * 9
            with subprocess.Popen([*map(str, words), "--unordered"], stdout=subprocess.PIPE, text=True) as process:
                for row in process.stdout or []:
                    awaited -= '"status":"OK"' in row and f'"{tenth.addresses[0]}"' not in row
                    if not awaited:
                        process.kill()
                        return [time.perf_counter() - started]
        raise SystemExit(f"{awaited} calls to healthy addresses did not succeed")

    tenths = {"healthy": "--delay-ms=50", "slow (2 s a call)": "--delay-ms=2000", "silent": "--silent"}
    times = medians(min(settings.rounds, 3), {name: partial(time_the_others, flag) for name, flag in tenths.items()})
    rows: list[list[str | float]] = [
        [name, seconds, settings.goals.at_most(f"beside a {name} address", seconds / times["healthy"][0], 1.25)]
        for name, [seconds] in times.items()
    ]
    table(["The tenth address", "The others are done after", "Ratio to healthy"], rows)


def overload(settings: Settings) -> None:
    """The command with `-c auto`, against grpcio servers with a limit. The ideal time is what that limit allows."""
    measured = medians(min(settings.rounds, 3), {case.name: case.measure for case in CASES})
    rows: list[list[str | float]] = [
        [
            name,
            seconds,
            settings.goals.at_most(f"{name}: time against the ideal", seconds / ideal, 1.3),
            settings.goals.at_most(f"{name}: attempts a call", attempts, 1.15),
        ]
        for name, [seconds, ideal, attempts] in measured.items()
    ]
    table(["Server", "Wall, s", "Ratio to the ideal time", "Attempts a call"], rows)


def tls(settings: Settings) -> None:
    """Client CPU over TLS 1.3, in µs a call."""
    rivals = {"allcall": clients.library, "h2load": clients.h2load}
    costs = [(load, settings.costs(replace(load, server_flags=["--tls"]), rivals)) for load in (SMALL, LARGE)]
    ratios = [cost["allcall"] / cost["h2load"] for _, cost in costs]
    settings.goals.at_most(f"{SMALL.name} over TLS, against h2load", ratios[0], 1)
    lines: list[list[str | float]] = [
        [load.name, *cost.values(), ratio] for (load, cost), ratio in zip(costs, ratios, strict=True)
    ]
    table(["Load", *rivals, "allcall ÷ h2load"], lines)


def link(settings: Settings) -> None:
    """Wall seconds over a link with a round trip of 50 ms and no limit on bandwidth."""
    rivals = {"allcall": clients.library, "tonic": clients.tonic, "h2load": clients.h2load}
    loads = [
        Load("5,000 × 32 B", 5000, 32),
        Load("2,000 × 64 KiB", 2000, 64 << 10),
        Load("32 replies of 4 MB", 32, 32, reply_size=4_000_000),
        Load("One reply of 4 MB", 1, 32, reply_size=4_000_000),
    ]
    brief = replace(settings, rounds=min(settings.rounds, 3))
    lines: list[list[str | float]] = []
    for load in loads:
        measured = brief.compare(replace(load, server_flags=["--round-trip-ms=50"]), rivals)
        wall = {name: figures[1] for name, figures in measured.items()}
        ratio = settings.goals.at_most(
            f"{load.name} on the link, against h2load", wall["allcall"] / wall["h2load"], 1.1
        )
        lines.append([load.name, *wall.values(), ratio])
    table(["Load", *rivals, "allcall ÷ h2load"], lines)


def hedging(settings: Settings) -> None:
    """Latency in ms of 5,000 calls, 50 at a time, spread over five replicas. Four take 10 ms and one takes 100 ms."""
    load = Load("hedging", 5000, 32)

    def latency(*flags: str) -> list[float]:
        with serving("--delay-ms=10", ports=4) as four, serving("--delay-ms=100") as slow:
            client = clients.rust("library", "--spread", "--concurrency=50", *flags)
            result = client(load, Server(four.addresses + slow.addresses, None)).result
        return [result["p50_ms"], result["p99_ms"], result["attempts"] / load.calls]

    trials = {"none": partial(latency), "after 20 ms": partial(latency, "--hedge-ms=20")}
    rows = medians(min(settings.rounds, 3), trials)
    table(["Hedging", "p50", "p99", "Attempts a call"], [[name, *figures] for name, figures in rows.items()])


def soak(_: Settings) -> None:
    """A million calls against failing servers. Each outcome is checked against its server's own count."""
    done = run([BENCHMARK, "soak", 1_000_000])
    ends = done.result["ends"]
    rows = [[server, status, str(sent).lower(), f"{count:,}"] for (server, status, sent), count in ends]
    table(["Server", "Status", "`sent`", "Calls"], rows)
    print(f"In {figure(done.wall_seconds)} s, no call was lost, ran twice, or ran although marked as unsent.\n")


PARTS: dict[str, Callable[[Settings], None]] = {
    part.__name__: part
    for part in (
        machine,
        library,
        command,
        expressions,
        formats,
        startup,
        tables,
        flows,
        python,
        peers,
        tls,
        link,
        memory,
        results,
        budget,
        addresses,
        stragglers,
        overload,
        hedging,
        soak,
    )
}
