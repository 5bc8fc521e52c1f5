"""Two whole jobs, which the tests check and the benchmark measures."""

from pathlib import Path
from typing import Any

import numpy
import pyarrow
import pyarrow.parquet
from servers import Server

INFER = "inference.GRPCInferenceService/ModelInfer"
DIMENSIONS = 384


def write_flowers(path: Path, count: int) -> Any:
    """Writes a table with the columns id, a, b, c and d, and returns the measures."""
    measures = numpy.random.default_rng(1).uniform([4, 2, 1, 0], [8, 4.5, 7, 2.5], (count, 4))
    columns = dict(zip("abcd", measures.T, strict=True))
    pyarrow.parquet.write_table(pyarrow.table({"id": numpy.arange(count), **columns}), path)
    return measures


def classify(server: Server, flowers: Path, predictions: Path) -> list[str]:
    """The command's arguments."""
    request = (
        '{model_name: "iris", inputs: [{name: "x", datatype: "FP64", shape: [length, 4],'
        " contents: {fp64_contents: map(.a, .b, .c, .d)}}]}"
    )
    return [
        *("call", server.address, INFER, "--protoset", str(server.protoset), "--requests", str(flowers)),
        *("--batch", "64", "--keep", "id", "--key", "id", "-c", "auto", "--map", request),
        *("--each", ".outputs[0].contents.int64_contents[]", "-o", str(predictions), "--resume"),
    ]


def write_vectors(path: Path, count: int) -> Any:
    """Writes a table with the columns id and vector, and returns the vectors."""
    vectors = numpy.random.default_rng(2).normal(size=(count, DIMENSIONS)).astype(numpy.float32)
    column = pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSIONS)
    pyarrow.parquet.write_table(pyarrow.table({"id": numpy.arange(count), "vector": column}), path)
    return vectors


def upsert(server: Server, vectors: Path, collection: str) -> list[str]:
    """The command's arguments."""
    request = f"""{{collection_name: "{collection}", num_rows: length, fields_data: [
        {{field_name: "id", type: "Int64", scalars: {{long_data: {{data: map(.id)}}}}}},
        {{field_name: "vector", type: "FloatVector",
          vectors: {{dim: {DIMENSIONS}, float_vector: {{data: map(.vector[])}}}}}}
    ]}}"""
    return [
        *("call", server.address, "milvus.proto.milvus.MilvusService/Upsert", "--protoset", str(server.protoset)),
        *("--requests", str(vectors), "--batch", "640", "--map", request),
        *("--expect", ".status.code == 0", "--each", ".IDs.int_id.data[]"),
    ]
