"""Serves all-MiniLM-L6-v2 as an OpenAI-compatible embeddings endpoint, for the search benchmark.

pip install huggingface_hub numpy onnxruntime 'tokenizers<1'
python benches/embeddings.py PORT
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"

options = SessionOptions()
options.intra_op_num_threads = 1
session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)


def embed(text: str) -> list[float]:
    """The mean of the tokens' vectors, as sentence-transformers takes it."""
    ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
    inputs = {
        "input_ids": ids,
        "attention_mask": numpy.ones_like(ids),
        "token_type_ids": numpy.zeros_like(ids),
    }
    return session.run(None, inputs)[0][0].mean(axis=0).tolist()


class Embeddings(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        data = [{"index": at, "embedding": embed(text)} for at, text in enumerate(texts)]
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Embeddings).serve_forever()
