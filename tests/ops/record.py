"""Records edge cases from TensorFlow 1.15.5, on Python 3.7, into the folder that is given."""

from __future__ import annotations

import base64
import inspect
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2, text_format

SCHEMA = """file { name: "t.proto" package: "t" syntax: "proto3" message_type {
  name: "M" oneof_decl { name: "choice" }
  field { name: "packed" number: 1 type: TYPE_SINT32 label: LABEL_REPEATED options { packed: true } }
  field { name: "plain" number: 2 type: TYPE_INT32 label: LABEL_REPEATED }
  field { name: "inner" number: 3 type: TYPE_MESSAGE label: LABEL_OPTIONAL type_name: ".t.M" }
  field { name: "count" number: 4 type: TYPE_INT32 label: LABEL_OPTIONAL }
  field { name: "text" number: 5 type: TYPE_STRING label: LABEL_OPTIONAL oneof_index: 0 }
  field { name: "flag" number: 6 type: TYPE_BOOL label: LABEL_OPTIONAL oneof_index: 0 }
} }"""
ODD = [0.0, -1.5, 7.25, 300.7, 3e9, -3e9, 1e19, np.inf, np.nan]


def case(op: str, *inputs: Any, **attrs: Any) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    return op, inputs, attrs


def cases() -> Iterator[tuple[str, tuple[Any, ...], dict[str, Any]]]:
    for dtype in (tf.int8, tf.uint16, tf.int32, tf.uint32, tf.int64, tf.uint64):
        yield case("Cast", ODD, DstT=dtype)
    yield case("Cast", np.array([0.1, 2 / 3]), DstT=tf.float32, Truncate=True)
    yield case("Sign", ODD)
    for op in ("Maximum", "Minimum"):
        yield case(op, [[1.0], [np.nan]], [4.0, np.nan])
    for op in ("Max", "Min", "Sum"):
        yield case(op, [[1.0, np.nan, 2.0], [4.0, 3.0, 5.0]], [1, -1])
    yield case("Max", [np.nan], np.zeros(0, np.int32))
    yield case("Mean", [2**31 - 1, 2**31 - 1], 0)
    yield case("Range", 0.0, 1.0, 0.1)
    yield case("Range", [0], [3], [1])
    yield case("TopKV2", [1, 2], [1])
    yield case("Reshape", [1, 2], -1)
    yield case("ReduceJoin", ["a"], 1)
    yield case("StringToNumber", "+5", out_type=tf.int32)
    for separator in ("", ","):
        for most in (0, 1, 2):
            yield case("StringSplitV2", ["", "a", " a, b ,c "], separator, maxsplit=most)
    for pattern in r"{(\w)} a{,2} a{2} [[] [][] [a&&b] [+--] [\w-.] [[:upper:]~~] \p{^Ll} \141 (a)\1".split():
        yield case("StaticRegexReplace", ["aaa{b}a{,2}", "X[é]&~-."], pattern=pattern, rewrite="_")

    descriptors = text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorSet()).SerializeToString()
    schema = {"message_type": "t.M", "descriptor_source": b"bytes://" + descriptors}
    rows = [[1, -2, 300], [4, 5, 6]]
    yield case("EncodeProto", [[3, 2], [0, 1]], (rows, rows), field_names=["packed", "plain"], **schema)
    schema.update(
        field_names=["inner", "count", "text", "flag"], output_types=[tf.string, tf.int32, tf.string, tf.bool]
    )
    for message in (b"\x20\x00", b"\x1a\x02\x20\x01\x1a\x02\x30\x01", b"\x2a\x01a\x30\x01", b"\x2a\x01\xff"):
        yield case("DecodeProtoV2", [message], sanitize=True, **schema)
    for message in (b"", b"count: 3 inner { packed: [1, 2] } text: 'a # }'", b"other: 1"):
        yield case("DecodeProtoV2", [message], message_format="text", **schema)


def hidden(value: Any) -> Any:
    """Hides the shape, so that the kernel and not shape inference judges the input. A tuple is a list of inputs."""
    return [hidden(item) for item in value] if isinstance(value, tuple) else tf.placeholder_with_default(value, None)


def as_json(value: Any) -> dict[str, Any]:
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype == object:
        return {"dtype": "string", "shape": array.shape, "base64": [base64.b64encode(x).decode() for x in array.flat]}
    values = [x if np.isfinite(float(x)) else str(x) for x in array.ravel().tolist()]
    return {"dtype": str(array.dtype), "shape": array.shape, "values": values}


def main(folder: Path) -> None:
    config, steps = tf.ConfigProto(), []
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    for number, (op, inputs, attrs) in enumerate(cases()):
        make, name = getattr(tf.raw_ops, op), f"{op}_{number}"
        make(name=name, **dict(zip(inspect.signature(make).parameters, hidden(inputs))), **attrs)  # noqa: B905
        fetches = [output.name for output in tf.get_default_graph().get_operation_by_name(name).outputs]
        try:
            outcome = {"kind": "ok", "outputs": [as_json(value) for value in tf.Session(config=config).run(fetches)]}
        except tf.errors.OpError as error:
            outcome = {"kind": "error", "code": error.error_code}
        steps.append(json.dumps({"fetches": fetches, "outcome": outcome}))
    (folder / "graph.pb").write_bytes(tf.get_default_graph().as_graph_def().SerializeToString())
    (folder / "case.json").write_text('{"name": "edges", "cpu_devices": 1, "steps": [\n' + ",\n".join(steps) + "\n]}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
