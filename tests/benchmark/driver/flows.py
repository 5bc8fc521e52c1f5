"""A flow of two steps with a run for each row, and the same calls as two plain batches."""

from .clients import FOLDER, METHOD, Load, command_json, rows_checked
from .processes import COMMAND, Run, Server, Words, run, scratch_file

FLOW = f"""
inputs: [server, payload]
steps:
  first: {{call: {METHOD}, to: $server, request: '{{payload: $payload}}'}}
  second: {{call: {METHOD}, to: $server, request: '{{payload: $first[0].payload}}'}}
outputs:
  payload: $second[0].payload
"""


def as_flow(load: Load, server: Server) -> Run:
    rows = scratch_file(f'{{"payload": "{load.payload}"}}\n' * load.calls)
    flags: Words = ["--proto", FOLDER / "echo.proto", "--feed", f"server={server.addresses[0]}", "--requests", rows]
    return rows_checked(load, run([COMMAND, "graph", "run", scratch_file(FLOW), *flags]))


def as_batches(load: Load, server: Server) -> Run:
    first, second = command_json(load, server), command_json(load, server)
    second.cpu_seconds += first.cpu_seconds
    return second
