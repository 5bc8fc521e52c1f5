"""The sentence embedding model all-MiniLM-L6-v2, as MLServer runs it. It is fetched from Hugging Face once."""

from typing import Any

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from mlserver import MLModel
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceRequest, InferenceResponse
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
        self.session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    def embed(self, text: str) -> Any:
        """384 floats, with a length of 1 as a vector."""
        encoded = self.tokenizer.encode(text)
        ids = numpy.array([encoded.ids], dtype=numpy.int64)
        mask = numpy.array([encoded.attention_mask], dtype=numpy.int64)
        (tokens,) = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        mean = tokens[mask[0] == 1].mean(axis=0)
        return mean / numpy.linalg.norm(mean)


class Served(MLModel):
    async def load(self) -> bool:
        self.embedder = Embedder()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        vectors = numpy.array([self.embedder.embed(text) for text in StringCodec.decode_input(payload.inputs[0])])
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("vectors", vectors)])
