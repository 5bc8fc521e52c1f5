"""Runs single ops on edge cases in TensorFlow and in `allcall graph run`, and compares the results."""

import base64
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

Case = tuple[str, list[Any], dict[str, Any]]


def ints(values: Any) -> Any:
    return np.array(values, np.int32)


def floats(values: Any) -> Any:
    return np.array(values, np.float32)


def texts(values: Any) -> Any:
    return np.array(values, object)


def case(op: str, *inputs: Any, **attrs: Any) -> Case:
    return op, list(inputs), attrs


CUBE = ints(np.arange(24).reshape(2, 3, 4) % 7)
EMPTY = ints(np.zeros((2, 0, 3)))
ODD = floats([0.0, -0.5, 1.5, 2.5, -7.25, 1e10, 1e-5, np.inf, -np.inf, np.nan])
WORDS = texts(["", " a b  c ", "héllo wörld 12", "a,b,,c"])


def numeric() -> Iterator[Case]:
    for op in "AddV2 Sub Mul FloorDiv FloorMod TruncateDiv TruncateMod Maximum Minimum Less Equal".split():
        yield case(op, ints([[7], [-7], [2**31 - 1]]), ints([2, -2, 7]))
        yield case(op, floats([[7.5], [-7.5], [0]]), floats([2, -2, 0]))
        if not op.startswith("Truncate"):  # A documented difference.
            yield case(op, ints([1, 2]), ints(0))
    yield case("Pow", ints([2, -3, 0]), ints([31, 3, 0]))
    for op in "Neg Abs Sign Round Floor Ceil Sqrt Rsqrt Reciprocal Log Log1p Expm1 Sigmoid IsNan IsInf".split():
        yield case(op, ODD)
    for op in "Sum Prod Mean Max Min".split():
        for value, axes in [(CUBE, [2, 0]), (CUBE, []), (CUBE, -4), (floats(EMPTY), 1), (CUBE, [1, 1])]:
            yield case(op, value, ints(axes), keep_dims=True)
    for axis in (0, 1, -1, 3):
        yield case("ArgMax", CUBE, ints(axis))
        yield case("ArgMin", EMPTY, ints(axis))
        yield case("Cumsum", CUBE, ints(axis), exclusive=True, reverse=True)
    for k in (0, 3, 5, -1):
        yield case("TopKV2", CUBE % 3, ints(k))
    yield case("Unique", floats([1, np.nan, -0.0, 0, np.nan, 1]))
    yield case("MatMul", CUBE[0], CUBE[1], transpose_a=True)
    yield case("UnsortedSegmentSum", CUBE, ints([[0, -1, 2], [2, 2, 0]]), ints(4))
    for bounds in [(0, 7, 3), (7, 0, -3), (0, 0, 1), (1, 0, 1), (0, 1, 0)]:
        yield case("Range", *map(ints, bounds))
    yield case("Range", *map(floats, (0, 1, 0.1)))


def structural() -> Iterator[Case]:
    random = np.random.default_rng(1)
    for _ in range(60):
        count = int(random.integers(1, 4))
        masks = {f"{name}_mask": int(random.integers(8) & random.integers(8)) for name in ("begin", "end", "new_axis")}
        masks["ellipsis_mask"] = int(random.choice([0, 0, 1, 2])) % (1 << count)
        masks["shrink_axis_mask"] = int(random.choice([0, 0, 1, 2, 4]))
        begin, end = ints(random.integers(-5, 5, (2, count)))
        yield case("StridedSlice", CUBE, begin, end, ints(random.choice([1, 1, 2, -1, -3], count)), **masks)
    for value in (CUBE, EMPTY):
        for shape in ([-1], [0, -1], [2, -1, 3], [5], [-2]):
            yield case("Reshape", value, ints(shape))
        for vector in ([2, 0, 1], [0, 0, 1], [1, -1]):
            yield case("Tile", value, ints(vector))
            yield case("Transpose", value, ints(vector))
            yield case("GatherNd", value, ints([vector[1:]]))
            yield case("Slice", value, ints([1, 0, 1]), ints(vector) - 1)
        for axis in (0, 1, -1, 4):
            yield case("ConcatV2", [value, value], ints(axis))
            yield case("Pack", [value, value], axis=axis)
            yield case("Split", ints(axis), value, num_split=2)
            yield case("SplitV", value, ints([1, -1]), ints(axis), num_split=2)
            yield case("GatherV2", value, ints([[1, 0], [1, 1]]), ints(axis))
        yield case("GatherV2", value, ints([[1, 0], [2, 2]]), ints(2), batch_dims=1)
        yield case("Where", value)
        yield case("ReverseV2", value, ints([0, -1]))
        yield case("Select", np.array([True, False]), value, -value)
        yield case("DynamicPartition", value, ints([2, 0]), num_partitions=3)
    yield case("DynamicStitch", [ints([2, 0]), ints([1, 2])], [CUBE, -CUBE])


def textual() -> Iterator[Case]:
    yield case("StringToHashBucketFast", texts([("ÿz~0" * 70)[:size] for size in range(270)]), num_buckets=2**62)
    for fill in ("", "0", "+", "-", "#"):
        yield case("AsString", ints([0, -42]), width=6, fill=fill)
        for style in ({}, {"scientific": True}, {"shortest": True}, {"shortest": True, "precision": 0}):
            yield case("AsString", ODD, width=9, fill=fill, **style)
    for text in ("+5", " 7 ", "", "1e2", "99999999999", "-inf"):
        yield case("StringToNumber", texts(text), out_type=tf.int32)
        yield case("StringToNumber", texts(text), out_type=tf.float32)
    for unit in ("BYTE", "UTF8_CHAR"):
        yield case("StringLength", WORDS, unit=unit)
        for start, length in [(0, 3), (-2, 9), (6, 1), (7, 1), (-7, 1)]:
            yield case("Substr", WORDS[1:], ints(start), ints(length), unit=unit)
    yield case("Substr", WORDS[1:], ints(3), ints(-1))
    for separator in ("", ",", "b "):
        for most in (-1, 0, 1):
            yield case("StringSplitV2", WORDS, texts(separator), maxsplit=most)
    for pattern, rewrite in [(r"\w+", r"<\0>"), ("x*", "-"), (r"(a)|\d", r"\1\\"), ("a", r"\2"), ("(", "")]:
        yield case("StaticRegexReplace", WORDS, pattern=pattern, rewrite=rewrite)
        yield case("StaticRegexFullMatch", WORDS, pattern=pattern)
    for axes in ([0, 1], [1, 0], []):
        yield case("ReduceJoin", WORDS.reshape(2, 2), ints(axes), separator="|")
    for text in ("YQ", "YQ==", "Y", "-_-_", "+/+/"):
        yield case("DecodeBase64", texts(text))


def agree(expected: Any, tensor: dict[str, Any]) -> bool:
    expected = np.asarray(expected, object if isinstance(expected, bytes) else None)
    if list(expected.shape) != tensor["shape"]:
        return False
    if expected.dtype == object:
        found = [base64.b64decode(text) for text in tensor.get("base64", [])]
        return list(expected.flat) == found + [text.encode() for text in tensor.get("values", [])]
    if expected.dtype != tensor["dtype"]:
        return False
    values = np.array(tensor["values"], object).astype(expected.dtype)
    if expected.dtype.kind == "f":
        return bool(np.allclose(expected.ravel(), values, rtol=1e-5, atol=0, equal_nan=True))
    return bool(np.array_equal(expected.ravel(), values))


def difference(command: str, op: str, inputs: list[Any], attrs: dict[str, Any]) -> str | None:
    def hidden(value: Any) -> Any:
        """Hides the shape, so that the kernel and not shape inference judges the input."""
        if isinstance(value, list):
            return [hidden(item) for item in value]
        return tf.compat.v1.placeholder_with_default(tf.constant(value, tf.as_dtype(value.dtype)), None)

    with tf.Graph().as_default() as graph:
        definition = op_def_registry.get(op)
        arguments = {one.name: hidden(value) for one, value in zip(definition.input_arg, inputs, strict=True)}
        inferred = {name for one in definition.input_arg for name in (one.type_attr, one.number_attr)}
        # Every other attribute must be passed, and None selects its default.
        defaults = dict.fromkeys(attr.name for attr in definition.attr if attr.name not in inferred)
        op_def_library.apply_op(op, "op", **arguments, **(defaults | attrs))
    fetches = [output.name for output in graph.get_operation_by_name("op").outputs]
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    try:
        with tf.compat.v1.Session(graph=graph, config=config) as session:
            code, expected = 0, session.run(fetches)
    except tf.errors.OpError as error:
        code, expected = error.error_code, []
    words = [command, "graph", "run", "-", *(f"--fetch={name}" for name in fetches)]
    ran = subprocess.run(words, input=str(graph.as_graph_def()), capture_output=True, text=True, check=False)
    row = json.loads(ran.stdout or '{"code": null}')
    if row["code"] == code and all(map(agree, expected, row["outputs"].values())):
        return None
    return f"{op} {attrs} of {inputs}:\n  TensorFlow: {code} {expected}\n  allcall: {ran.stdout}{ran.stderr}"


def main() -> int:
    cases = [*numeric(), *structural(), *textual()]
    differences = [found for one in cases if (found := difference(sys.argv[1], *one))]
    print(*differences, f"{len(cases) - len(differences)} of {len(cases)} cases agree with TensorFlow", sep="\n")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
