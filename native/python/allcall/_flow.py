"""Flows: chains of calls, written in YAML or JSON."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _native, _options
from ._errors import invalid
from ._session import Session, with_encoded_schema


class Flow:
    """A flow that has been read and checked. A client runs it, and any number of runs may be under way.

    ```python
    outputs = client.run(allcall.Flow("search.yaml"), {"router": "router:443", "query": "tea"})
    ```

    Attributes:
        inputs: The names of its inputs, in the order of the file.
        steps: Those of its steps.
        outputs: Those of its outputs.
    """

    def __init__(self, path: _options.File) -> None:
        """Reads a file in UTF-8.

        Raises:
            BadBatch: With the line, for an unknown name, a cycle or a bad expression.
        """
        name = os.fsdecode(path)
        try:
            text = Path(name).read_text(encoding="utf-8")
        except UnicodeDecodeError as error:
            raise invalid(f"{name}: a flow is UTF-8, and this is not: {error}") from None
        self._read(text, name)

    @classmethod
    def parse(cls, text: str, name: str = "the flow") -> Flow:
        """Reads the text of a flow. `name` is what messages call it."""
        flow = cls.__new__(cls)
        flow._read(text, name)
        return flow

    def _read(self, text: str, name: str) -> None:
        self._source, self._native = (text, name), _native.Flow(name, text)
        self.inputs = tuple(self._native.inputs())
        self.steps = tuple(self._native.steps())
        self.outputs = tuple(self._native.outputs())

    def __reduce__(self) -> tuple[Any, tuple[str, str]]:
        return Flow.parse, self._source

    def __repr__(self) -> str:
        return f"<allcall.Flow {self._source[1]!r}>"


@dataclass
class Asked:
    """The extension's `Asked`."""

    feeds: list[tuple[str, str]]
    fetches: list[str]
    targets: list[str]


def start(session: Session, flow: Flow, feeds: Mapping[str, Any] | None, own: Mapping[str, Any]) -> _native.FlowRun:
    """Starts a run. Of the client's options it gets those that suit a flow, since its steps have their own."""
    if not isinstance(flow, Flow):
        raise TypeError(f"run takes an allcall.Flow, not a {type(flow).__name__}")
    _options.check_names(own, _options.RunOptions, "run")
    suitable = _options.RunOptions.__optional_keys__ | _options.ConnectionOptions.__optional_keys__
    usual = {name: value for name, value in session.options.items() if name in suitable}
    options, local = _options.merged(usual, with_encoded_schema(own)), session.local()
    fetches, targets = (_names(options.pop(keyword, None)) for keyword in ("fetch", "target"))
    settings = local.settings(options)
    as_json = [(name, _native.to_json(value, settings)) for name, value in (feeds or {}).items()]
    asked = Asked(as_json, fetches, targets)
    return _native.FlowRun(local.connections(), settings, local.schema(options), flow._native, asked)


def _names(names: _options.Texts | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
