"""Write tiny.litertlm: a toy with random weights, in the form that LiteRT-LM runs.

pip install ai-edge-litert litert-lm-builder sentencepiece && python make_model.py
"""

import io
import string
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
import sentencepiece
from ai_edge_litert import schema_py_generated as schema
from litert_lm_builder import litertlm_builder

VOCABULARY, WIDTH, CONTEXT, PREFILL = 128, 16, 256, 32
# WebGPU clears a cache by rows of 256 bytes, which fewer heads would not fill.
HEADS = 32
OP, OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions
CODES = [OP.RESHAPE, OP.EMBEDDING_LOOKUP, OP.MEAN, OP.ADD, OP.TANH, OP.FULLY_CONNECTED]
METADATA = """start_token { token_ids { ids: 1 } }
stop_tokens { token_ids { ids: 2 } }
max_num_tokens: 256
llm_model_type { generic_model {} }
"""


class Graph:
    def __init__(self, name, buffers):
        self.name, self.buffers = name, buffers
        self.tensors, self.operators = [], []

    def tensor(self, shape, dtype=np.float32, buffer=0):
        kind = schema.TensorType.INT32 if dtype == np.int32 else schema.TensorType.FLOAT32
        name = f"{self.name}_{len(self.tensors)}"
        self.tensors.append(schema.TensorT(shape=list(shape), type=kind, buffer=buffer, name=name))
        return len(self.tensors) - 1

    def constant(self, values):
        self.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor(values.shape, values.dtype, len(self.buffers) - 1)

    def apply(self, code, inputs, shape, options=(0, None), dtype=np.float32):
        output = self.tensor(shape, dtype)
        operator = schema.OperatorT(opcodeIndex=CODES.index(code), inputs=inputs, outputs=[output])
        operator.builtinOptionsType, operator.builtinOptions = options
        self.operators.append(operator)
        return output

    def reshape(self, tensor, shape, dtype=np.float32):
        return self.apply(OP.RESHAPE, [tensor, self.constant(np.int32(shape))], shape, dtype=dtype)

    def add(self, left, right, shape):
        return self.apply(OP.ADD, [left, right], shape, (OPTIONS.AddOptions, schema.AddOptionsT()))

    def mean(self, tensor):
        options = (OPTIONS.ReducerOptions, schema.ReducerOptionsT(keepDims=True))
        axis = self.constant(np.int32([1, 2]))
        return self.apply(OP.MEAN, [tensor, axis], (1, 1, 1, WIDTH), options)


def step(graph, length, table):
    """Adds the tokens' embeddings to the caches, so that a score depends on all before it."""
    cache, row = (1, CONTEXT, HEADS, WIDTH), (1, 1, 1, WIDTH)
    inputs = {
        "tokens": graph.tensor((1, length), np.int32),
        "input_pos": graph.tensor((length,), np.int32),
        "mask": graph.tensor((1, 1, length, CONTEXT)),
        "kv_cache_k_0": graph.tensor(cache),
        "kv_cache_v_0": graph.tensor(cache),
    }
    tokens = graph.reshape(inputs["tokens"], (length,), np.int32)
    rows = graph.apply(OP.EMBEDDING_LOOKUP, [tokens, graph.constant(table)], (length, WIDTH))
    latest = graph.mean(graph.reshape(rows, (1, length, 1, WIDTH)))
    keys = graph.add(inputs["kv_cache_k_0"], latest, cache)
    values = graph.add(inputs["kv_cache_v_0"], graph.apply(OP.TANH, [latest], row), cache)
    outputs = {"kv_cache_k_0": keys, "kv_cache_v_0": values}
    if graph.name == "decode":
        past = graph.apply(OP.TANH, [graph.mean(values)], row)
        state = graph.reshape(graph.add(latest, past, row), (1, 1, WIDTH))
        options = (OPTIONS.FullyConnectedOptions, schema.FullyConnectedOptionsT(keepNumDims=True))
        operands = [state, graph.constant(table), -1]
        outputs["logits"] = graph.apply(OP.FULLY_CONNECTED, operands, (1, 1, VOCABULARY), options)
    return inputs, outputs


def tflite_model():
    table = np.random.default_rng(0).normal(0, 0.5, (VOCABULARY, WIDTH)).astype(np.float32)
    model = schema.ModelT(version=3, buffers=[schema.BufferT()], subgraphs=[], signatureDefs=[])
    model.operatorCodes = [
        schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in CODES
    ]
    for index, (name, length) in enumerate({"decode": 1, "prefill": PREFILL}.items()):
        graph = Graph(name, model.buffers)
        inputs, outputs = step(graph, length, table)
        ends = list(inputs.values()), list(outputs.values())
        model.subgraphs.append(schema.SubGraphT(graph.tensors, *ends, graph.operators, name))
        maps = [[schema.TensorMapT(*pair) for pair in end.items()] for end in (inputs, outputs)]
        model.signatureDefs.append(schema.SignatureDefT(*maps, name, index))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return builder.Output()


def tokenizer():
    """One token for each character."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([string.printable]),
        model_writer=model,
        model_type="char",
        normalization_rule_name="identity",
        minloglevel=2,
    )
    return model.getvalue()


def main():
    with tempfile.TemporaryDirectory() as work:
        weights, pieces, metadata = (Path(work, name) for name in ("a.tflite", "b.spm", "c.pbtext"))
        weights.write_bytes(tflite_model())
        pieces.write_bytes(tokenizer())
        metadata.write_text(METADATA)
        builder = litertlm_builder.LitertLmFileBuilder()
        builder.add_llm_metadata(str(metadata))
        builder.add_sentencepiece_tokenizer(str(pieces))
        builder.add_tflite_model(str(weights), litertlm_builder.TfLiteModelType.PREFILL_DECODE)
        with Path(__file__).with_name("tiny.litertlm").open("wb") as file:
            builder.build(file)


if __name__ == "__main__":
    main()
