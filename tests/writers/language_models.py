"""One tiny language model, written for each calling convention, and the same in NumPy.

Each token's embedding attends to those before it. It has no other layers, but its logits depend on
the whole sequence, so a wrong position or a stale cache shows.
"""

import json
from pathlib import Path

import numpy as np
import tokenizers

from writers import pte, tflite
from writers.flat import f32, i32
from writers.pte import Array, Program
from writers.running import floats
from writers.tflite import Operator, Signature, Subgraph, Tensor, constant, given

VOCABULARY, DEPTH, CONTEXT, STOP = 300, 8, 96, 2
EMBEDDING, HEAD = floats(VOCABULARY, DEPTH) / 2, floats(DEPTH, VOCABULARY)
TURNS = (
    "{% for m in messages %}{{ bos_token }}{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant\n{% endif %}"
)


def logits_after(tokens: list[int]) -> Array:
    x = EMBEDDING[tokens].astype(np.float64)
    weights = np.exp(x @ x[-1])
    logits: Array = weights / weights.sum() @ x @ HEAD
    return logits


def executorch(most_tokens: int) -> bytes:
    program = Program()
    m = program.method("forward")
    varies = {"dynamism": pte.BOUNDED if most_tokens > 1 else pte.STATIC}
    tokens, position = m.input(np.int64, (1, most_tokens), **varies), m.input(np.int64, (1,))
    rows = m.tensor(np.float32, (1, most_tokens, DEPTH), **varies)
    m.call("aten::embedding.out", m.constant(EMBEDDING), tokens, -1, False, False, out=rows)
    x = m.tensor(np.float32, (1, most_tokens, 1, DEPTH), **varies)
    m.call("aten::unsqueeze_copy.out", rows, 2, out=x)
    start = m.prim("aten::_local_scalar_dense", position)
    caches = [m.tensor(np.float32, (1, CONTEXT, 1, DEPTH)) for _ in range(2)]
    arguments = (x, x, x, *caches, start, 1, None, 0.0, True, 1.0)
    mixed = m.call("llama::sdpa_with_kv_cache.out", *arguments, out=m.like(x))
    last = m.tensor(np.float32, (1, 1, DEPTH))
    m.call("aten::select_copy.int_out", mixed, 1, -1, out=last)
    logits = m.tensor(np.float32, (1, VOCABULARY))
    m.output(m.call("aten::mm.out", m.view(last, (1, DEPTH)), m.constant(HEAD), out=logits))
    program.method("get_max_context_len").output(CONTEXT)
    program.method("get_eos_ids").output(STOP)
    return program.to_bytes()


def _signature(key: str, index: int, size: int) -> tuple[Subgraph, Signature]:
    inputs = {
        "tokens": given(np.zeros((1, size), np.int32)),
        "input_pos": given(np.zeros(size, np.int32)),
        "mask": given(np.zeros((1, size, CONTEXT), np.float32)),
        "kv_cache_0": given(np.zeros((1, CONTEXT, DEPTH), np.float32)),
    }
    x, cache, scores, masked, weights, mixed = (Tensor() for _ in range(6))
    cache.shape, logits = (1, CONTEXT, DEPTH), Tensor(shape=(1, size, VOCABULARY))
    first, corner = Tensor("int32"), Tensor("int32")
    operators = [
        Operator("GATHER", [constant(EMBEDDING), inputs["tokens"]], [x]),
        Operator("SLICE", [inputs["input_pos"], constant([0]), constant([1])], [first]),
        Operator("CONCATENATION", [constant([0]), first, constant([0])], [corner]),
        Operator("DYNAMIC_UPDATE_SLICE", [inputs["kv_cache_0"], x, corner], [cache]),
        Operator("BATCH_MATMUL", [x, cache], [scores], tflite.options(i32(0), i32(1))),
        Operator("ADD", [scores, inputs["mask"]], [masked]),
        Operator("SOFTMAX", [masked], [weights], tflite.options(f32(1))),
        Operator("BATCH_MATMUL", [weights, cache], [mixed]),
        Operator("BATCH_MATMUL", [mixed, constant(HEAD)], [logits]),
    ]
    outputs = {"kv_cache_0": cache} | ({"logits": logits} if key == "decode" else {})
    subgraph = Subgraph(operators, list(outputs.values()), list(inputs.values()))
    return subgraph, Signature(key, index, inputs, outputs)


def litert() -> bytes:
    sizes = {"prefill_4": 4, "prefill_16": 16, "decode": 1}
    parts = [_signature(key, index, size) for index, (key, size) in enumerate(sizes.items())]
    return tflite.write(*(part[0] for part in parts), signatures=[part[1] for part in parts])


def tokenizer(folder: Path) -> Path:
    """It has a token for each byte, and its template is in its configuration."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = ["<unk>", "<s>", "</s>", *alphabet]
    words += [f"word{i}" for i in range(len(words), VOCABULARY)]
    made = tokenizers.Tokenizer(tokenizers.models.BPE({w: i for i, w in enumerate(words)}, []))
    made.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = tokenizers.decoders.ByteLevel()
    made.add_special_tokens(words[:3])
    folder.mkdir(exist_ok=True)
    made.save(str(folder / "tokenizer.json"))
    config = {"chat_template": TURNS, "bos_token": {"content": "<s>"}, "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder
