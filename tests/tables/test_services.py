"""Whole jobs, each as one command, against MLServer and Milvus."""

from pathlib import Path

import jobs
import numpy
import polars
import pyarrow
import pyarrow.parquet
import servers


def test_mlserver_gives_scikit_learns_predictions_and_a_bad_row_is_mended(allcall, tmp_path):
    flowers, predictions = Path("flowers.parquet"), Path("predictions.parquet")
    measures = jobs.write_flowers(flowers, 3000)
    good = polars.read_parquet(flowers)
    with servers.mlserver(tmp_path) as server:
        expected = server.model.predict(measures).tolist()
        assert set(expected) == {0, 1, 2}
        command = jobs.classify(server, flowers, predictions)
        allcall.run(*command)
        table = pyarrow.parquet.read_table(predictions)
        assert (table["response"].type, table["response"].to_pylist()) == (pyarrow.int64(), expected)
        assert table["input"].to_pylist() == [{"id": id} for id in range(3000)]

        # One NaN fails a whole request.
        predictions.unlink()
        good.with_columns(a=polars.when(polars.col.id == 700).then(float("nan")).otherwise("a")).write_parquet(flowers)
        allcall.run(*command, "--bisect", "--failed", "failed.parquet", status=1)
        assert polars.read_parquet(predictions).filter(polars.col.status != "OK")["index"].to_list() == [700]
        assert polars.read_parquet("failed.parquet")["id"].to_list() == [700]

        good.reverse().write_parquet(flowers)
        assert len(allcall.rows(*command, "--dry-run")) == 1
        allcall.run(*command)
        assert polars.read_parquet(predictions)["response"].to_list() == expected[::-1]


def test_milvus_gets_the_vectors_and_a_missing_collection_is_caught(allcall, tmp_path):
    from pymilvus import MilvusClient

    path = Path("vectors.parquet")
    vectors = jobs.write_vectors(path, 700)
    with servers.milvus(tmp_path) as server:
        missing = allcall.rows(*jobs.upsert(server, path, "items"), status=1)
        assert [row["status"] for row in missing] == ["FAILED_PRECONDITION"] * 700
        assert "items" in missing[0]["response"]["status"]["reason"]

        client = MilvusClient(server.url)
        client.create_collection("items", dimension=jobs.DIMENSIONS, metric_type="L2")
        assert [int(row["response"]) for row in allcall.rows(*jobs.upsert(server, path, "items"))] == list(range(700))
        stored = sorted(client.get("items", list(range(700))), key=lambda row: row["id"])
        assert numpy.array_equal(numpy.array([row["vector"] for row in stored], dtype=numpy.float32), vectors)
        client.close()


def test_texts_become_lists_of_floats_in_parquet(allcall, tmp_path):
    from embedding_model import Embedder

    texts = ["A cat sleeps on the sofa.", 'Le thé est prêt, "enfin".', "The kitten naps on a couch.", "Taxes rose."]
    polars.DataFrame({"text": texts}).write_csv("texts.csv")
    embedder = Embedder()
    expected = numpy.array([embedder.embed(text) for text in texts])
    request = '{model_name: "minilm", inputs: [{name: "text", datatype: "BYTES", shape: [length], contents: '
    request += "{bytes_contents: map(.text)}}]}"
    floats = ".outputs[0].contents.fp32_contents"
    ways = {
        "alone.parquet": (["--map", f"[.] | {request}", "--select", floats], pyarrow.float32()),
        "batched.parquet": (
            ["--batch", 3, "--map", request, "--each", f"{floats} | .[range(0; length; 384):][:384]"],
            pyarrow.float32(),
        ),
    }
    with servers.embedder(tmp_path) as server:
        call = ["call", server.address, jobs.INFER, "--protoset", server.protoset, "--bytes", "text"]
        for file, (flags, number) in ways.items():
            allcall.run(*call, "--requests", "texts.csv", "--keep", "text", "-o", file, *flags)
            table, frame = pyarrow.parquet.read_table(file), polars.read_parquet(file)
            assert table["response"].type == pyarrow.list_(number)
            assert frame["response"].to_list() == table["response"].to_pylist()
            assert frame["input"].struct["text"].to_list() == texts
            vectors = numpy.array(frame["response"].to_list())
            numpy.testing.assert_allclose(vectors, expected, atol=1e-6)
            assert 1 + (vectors[1:] @ vectors[0]).argmax() == 2
