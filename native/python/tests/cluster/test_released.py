"""What release 0.1.0 of the package offered. More may be added, but none of this may go or change."""

import importlib.metadata
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import allcall.tensorflow

REQUIRED = inspect.Parameter.empty
CALL_PARAMETERS = [
    ("address", REQUIRED),
    ("method", REQUIRED),
    ("request", REQUIRED),
    ("protocol", "grpc"),
    ("fail_fast", True),
    ("timeout_in_ms", 0),
    ("name", None),
]
FUNCTIONS = {
    "rpc": CALL_PARAMETERS,
    "try_rpc": CALL_PARAMETERS,
    "declare_ops": [("graph_def", REQUIRED), ("device", None)],
}
COMMANDS = {
    "allcall-local-cluster": "--allcall --workers --calls --keep",
    "allcall-xla-bridge": "--port --devices --workers --max-calls --max-handles --max-memory --max-request-size",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_its_released_parameters_by_position_and_by_name(name: str) -> None:
    released = FUNCTIONS[name]
    today = list(inspect.signature(getattr(allcall.tensorflow, name)).parameters.values())
    kept, added = today[: len(released)], today[len(released) :]
    assert [(parameter.name, parameter.default) for parameter in kept] == released
    assert {parameter.kind for parameter in kept} == {inspect.Parameter.POSITIONAL_OR_KEYWORD}
    assert [parameter for parameter in added if parameter.default is REQUIRED] == []


def test_the_released_names_and_extras_are_there() -> None:
    assert set(allcall.tensorflow.__all__) >= {"TryRpcResult", *FUNCTIONS}
    # Programs unpack it, so it cannot gain a field either.
    assert allcall.tensorflow.TryRpcResult._fields == ("response", "status_code", "status_message")
    assert set(importlib.metadata.metadata("allcall").get_all("Provides-Extra", [])) >= {"tensorflow", "xla"}


@pytest.mark.parametrize(
    ("name", "module"),
    [("allcall-local-cluster", None), ("allcall-xla-bridge", None), ("allcall-xla-bridge", "allcall.xla")],
)
def test_a_command_has_its_released_flags(name: str, module: str | None) -> None:
    command = [sys.executable, "-m", module] if module else [str(Path(sys.executable).with_name(name))]
    usage = subprocess.check_output([*command, "--help"], text=True, timeout=120)
    assert set(re.findall(r"--[a-z-]+", usage)) >= set(COMMANDS[name].split())
