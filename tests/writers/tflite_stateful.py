"""Small .tflite files for the builtins that keep state or call subgraphs."""

import numpy as np
from flatbuffers import flexbuffers

from writers.tflite import Subgraph, Tensor, constant, given, variable
from writers.tflite_cases import (
    RELU,
    TANH,
    Cases,
    codes,
    normal,
    operator,
    quantized,
    weights,
    whole,
)

CASES = Cases()
one = CASES.one
BATCH, FEATURES, UNITS, PROJECTED = 2, 5, 8, 4
SHORT, LONG = 3, 35  # One is unrolled, and the other is a loop.
HYBRID = {"tolerance": 2e-4, "runs": 2}


def matrix(*shape):
    return constant(normal(*shape, times=0.4))


def sequence(steps, time_major, features=FEATURES):
    return given(normal(*((steps, BATCH) if time_major else (BATCH, steps)), features))


def rnn_inputs(make=matrix):
    return [make(UNITS, FEATURES), make(UNITS, UNITS), normal(UNITS), variable(BATCH, UNITS)]


def rnns():
    x = given(normal(BATCH, FEATURES))
    one("RNN", [x, *rnn_inputs()], None, "RNN", fused_activation_function=RELU, runs=3)
    for asymmetric in (False, True):
        flags = {"fused_activation_function": TANH, "asymmetric_quantize_inputs": asymmetric}
        one("RNN", [x, *rnn_inputs(weights)], None, "RNN", **flags, **HYBRID)
    for steps, time_major in ((SHORT, False), (SHORT, True), (LONG, False)):
        flags = {"time_major": time_major, "fused_activation_function": TANH, "runs": 2}
        x = sequence(steps, time_major)
        one("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *rnn_inputs()], None, "SequenceRNN", **flags)
        # LiteRT misreads each kind of auxiliary input in the other layout.
        if time_major:
            second = [sequence(steps, True), None, None]
        else:
            second = [sequence(steps, False, 3), matrix(UNITS, 3), matrix(UNITS, 3)]
        for merges, auxiliary in ((False, [None, None, None]), (True, second)):
            inputs = [x, *rnn_inputs(), *rnn_inputs(), *auxiliary]
            outputs = ["float32"] * (1 if merges else 2)
            table = "BidirectionalSequenceRNN"
            one("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, table, merge_outputs=merges, **flags)


def gates(make, coupled, count=4):
    return [None if coupled and gate == 0 else make() for gate in range(count)]


def lstm_weights(make=matrix, coupled=False, peephole=False, projects=False):
    """The 17 inputs that each direction has."""
    outputs = PROJECTED if projects else UNITS
    return [
        *gates(lambda: make(UNITS, FEATURES), coupled),
        *gates(lambda: make(UNITS, outputs), coupled),
        *gates(lambda: make(UNITS) if peephole else None, coupled, 3),
        *gates(lambda: matrix(UNITS), coupled),
        *([make(PROJECTED, UNITS), matrix(PROJECTED)] if projects else [None, None]),
    ]


def lstm_states(projects=False):
    return [variable(BATCH, PROJECTED if projects else UNITS), variable(BATCH, UNITS)]


def lstm_inputs(x, make=matrix, normed=False, **kind):
    norms = gates(lambda: matrix(UNITS) if normed else None, kind.get("coupled"))
    return [x, *lstm_weights(make, **kind), *lstm_states(kind.get("projects")), *norms]


KINDS = (
    {},
    {"coupled": True, "peephole": True},
    {"peephole": True, "projects": True, "normed": True},
)
CLIPPED = {"fused_activation_function": TANH, "cell_clip": 0.9, "proj_clip": 0.6}
SEQUENCE_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"


def float_lstms():
    name, table = SEQUENCE_LSTM
    for kind in KINDS:
        x = given(normal(BATCH, FEATURES))
        one("LSTM", lstm_inputs(x, **kind), None, "LSTM", runs=3, **CLIPPED)
        for steps, time_major in ((SHORT, True), (LONG, False)):
            inputs = lstm_inputs(sequence(steps, time_major), **kind)
            one(name, inputs, None, table, time_major=time_major, runs=2, **CLIPPED)
        for asymmetric in (False, True):
            inputs = lstm_inputs(sequence(SHORT, False), weights, **kind)
            one(
                name,
                inputs,
                None,
                table,
                asymmetric_quantize_inputs=asymmetric,
                **CLIPPED,
                **HYBRID,
            )
    inputs = lstm_inputs(sequence(SHORT, False))[:20]
    one(name, inputs, None, table, fused_activation_function=RELU)
    inputs[5:9] = gates(lambda: matrix(UNITS), False)
    one(name, inputs, None, table, diagonal_recurrent_tensors=True, **CLIPPED)

    for merges, time_major, is_crossed in ((False, False, False), (True, True, True)):
        auxiliary = [matrix(UNITS, FEATURES) if is_crossed else None for _ in range(8)]
        inputs = [
            sequence(SHORT, time_major),
            *lstm_weights(peephole=True, projects=True),
            *lstm_weights(projects=True),
            *lstm_states(projects=True),
            *lstm_states(projects=True),
            sequence(SHORT, time_major) if is_crossed else None,
            *auxiliary,
        ]
        flags = {"merge_outputs": merges, "time_major": time_major, "runs": 2, **CLIPPED}
        outputs = ["float32"] * (1 if merges else 2)
        one("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, "BidirectionalSequenceLSTM", **flags)

    state = [variable(BATCH, UNITS), variable(BATCH, UNITS)]
    inputs = [x, state[0], matrix(4 * UNITS, FEATURES + UNITS), matrix(4 * UNITS), state[1]]
    basic = operator(
        "LSTM", inputs, ["float32"] * 4, "LSTM", kernel_type=1, fused_activation_function=TANH
    )
    CASES.add(Subgraph([basic], basic.outputs[:2]), runs=3)


def int16_vector(scale):
    return constant(whole(-30000, 30000, UNITS, dtype=np.int16), scale=scale)


def integer_lstm(name, table, x, cell_scale, normed=False, **kind):
    inputs = lstm_inputs(x, weights, normed, **kind)
    projects = kind.get("projects", False)
    for i in range(9, 12):
        inputs[i] = inputs[i] and int16_vector(2e-5)
    for i in (*range(12, 16), 17):
        inputs[i] = inputs[i] and constant(whole(-4000, 4000, *inputs[i].shape), scale=1e-4)
    for i in range(20, 24):
        inputs[i] = inputs[i] and int16_vector(4e-5)
    output = {"dtype": "int8", "scale": 1 / 140, "zero": -5}
    inputs[18] = variable(*inputs[18].shape, **output)
    inputs[19] = variable(BATCH, UNITS, dtype="int16", scale=cell_scale)
    lstm = operator(name, inputs, Tensor(**output), table, **CLIPPED)
    hidden = Tensor("int8", (0,), 1 / 120, 3) if projects else Tensor(shape=(0,), **output)
    lstm.intermediates = [*(Tensor("int16", (0,), 3e-4 + i * 1e-5) for i in range(4)), hidden]
    CASES.add(Subgraph([lstm]), runs=3)


def integer_lstms():
    """They match to the bit."""
    # With both a projection and peepholes, LiteRT reads only some of the peepholes' weights.
    kinds = *KINDS[:2], {"projects": True, "normed": True}
    for kind, cell_scale in zip(kinds, (2**-11, 2**-15, 2**-9)):
        integer_lstm("LSTM", "LSTM", codes("int8", BATCH, FEATURES), cell_scale, **kind)
        for steps in (SHORT, LONG):
            integer_lstm(*SEQUENCE_LSTM, codes("int8", BATCH, steps, FEATURES), cell_scale, **kind)


def legacy_lstm():
    unit = {"dtype": "uint8", "scale": 2**-7, "zero": 128}
    x = Tensor(
        shape=(BATCH, FEATURES), example=whole(0, 255, BATCH, FEATURES, dtype=np.uint8), **unit
    )
    w = constant(whole(0, 255, 4 * UNITS, FEATURES + UNITS, dtype=np.uint8), scale=2**-8, zero=120)
    bias = constant(whole(-9000, 9000, 4 * UNITS), scale=2**-15)
    inputs = [
        x,
        variable(BATCH, UNITS, **unit),
        w,
        bias,
        variable(BATCH, UNITS, dtype="int16", scale=2**-11),
    ]
    outputs = [
        Tensor(**unit),
        Tensor("int16", (), 2**-11),
        Tensor(**unit),
        Tensor("int16", (), 2**-12),
    ]
    basic = operator("LSTM", inputs, outputs, "LSTM", kernel_type=1, fused_activation_function=TANH)
    CASES.add(Subgraph([basic], outputs[:1]), runs=3, steps=1)


def svdfs():
    filters, memory = 6, 4
    x, fused = given(normal(BATCH, FEATURES)), {"fused_activation_function": RELU, "rank": 2}
    for make, tolerance in ((matrix, 2e-5), (weights, 2e-4)):
        inputs = [x, make(filters, FEATURES), make(filters, memory), normal(3)]
        inputs.append(variable(BATCH, filters * memory))
        one("SVDF", inputs, None, "SVDF", runs=6, tolerance=tolerance, **fused)
    state = variable(BATCH, filters * memory, dtype="int16", scale=2**-12)
    in_time = constant(whole(-9000, 9000, filters, memory, dtype=np.int16), scale=5e-5)
    bias = constant(whole(-(10**7), 10**7, 3), scale=state.scale * in_time.scale)
    inputs = [codes("int8", BATCH, FEATURES), weights(filters, FEATURES), in_time, bias, state]
    one("SVDF", inputs, quantized("int8"), "SVDF", runs=6, steps=1, **fused)


def random_numbers():
    seeds = {"seed": 2**40 + 7, "seed2": -99, "runs": 3}
    one("RANDOM_UNIFORM", [[3, 3]], "float32", "Random", **seeds)
    one("RANDOM_STANDARD_NORMAL", [[2, 5]], "float32", "Random", **seeds)
    logits = normal(2, 6)
    logits[0, 2] = -np.inf
    one("MULTINOMIAL", [given(logits), 7], "int64", "Random", **seeds)


def branch(name, *shape):
    x = Tensor("float32", shape)
    return Subgraph([operator(name, [x], Tensor("float32", shape))], inputs=[x])


def branches():
    arms = [branch(name, 3) for name in ("SIN", "COS", "NEG")]
    for truth in (given([True]), given([False]), constant([False])):
        indices = {"then_subgraph_index": 1, "else_subgraph_index": 2}
        choice = operator("IF", [truth, given(normal(3))], "float32", "If", **indices)
        CASES.add(Subgraph([choice]), *arms[:2])
    for index in (-1, 0, 1, 2, 7):
        inputs, indices = [given(index), given(normal(3))], np.int32([1, 2, 3])
        choice = operator(
            "STABLEHLO_CASE", inputs, "float32", "StablehloCase", branch_subgraph_indices=indices
        )
        CASES.add(Subgraph([choice]), *arms)


def loop_values():
    """A counter, its limit, rows that a turn adds to, and weights."""
    rows = Tensor("float32", (1, 3), open_axes=[0])
    return [Tensor("int32"), Tensor("int32"), rows, Tensor("float32", (3, 3))]


def loops():
    tested, values = loop_values(), loop_values()
    condition = Subgraph([operator("LESS", tested[:2], "bool")], inputs=tested)
    count = operator("ADD", [values[0], 1], None, "Add")
    product = operator("FULLY_CONNECTED", [*values[2:], None], None, "FullyConnected")
    grown = operator("CONCATENATION", [values[2], *product.outputs], None, "Concatenation")
    outputs = [*count.outputs, values[1], *grown.outputs, values[3]]
    body = Subgraph([count, product, grown], outputs, values)
    for turns in (0, 3):
        inputs = [0, given(turns), given(normal(1, 3)), matrix(3, 3)]
        indices = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
        loop = operator("WHILE", inputs, loop_values(), "While", **indices)
        CASES.add(Subgraph([loop], loop.outputs[:3]), condition, body)


def handle():
    return operator("VAR_HANDLE", [], "resource", "VarHandle", container="", shared_name="total")


def variables():
    for name, source in (("ABS", normal(3)), ("RANDOM_UNIFORM", [3])):
        seeded = ["Random"] if name == "RANDOM_UNIFORM" else []
        first = operator(name, [source], "float32", *seeded, **({"seed": 1} if seeded else {}))
        made, total = handle(), handle()
        assign = operator("ASSIGN_VARIABLE", [*made.outputs, *first.outputs], [])
        read = operator("READ_VARIABLE", total.outputs, Tensor("float32", (3,)))
        add = operator("ADD", [*read.outputs, given(normal(3))], None, "Add")
        steps = [
            operator("CALL_ONCE", [], [], "CallOnce", init_subgraph_index=1),
            *(total, read, add),
            operator("ASSIGN_VARIABLE", [*total.outputs, *add.outputs], []),
        ]
        CASES.add(Subgraph(steps, add.outputs), Subgraph([first, made, assign], []), runs=3)


class Chain(list):
    """The operators of a decomposition, written as calls."""

    def __call__(self, *arguments, **values):
        self.append(operator(*arguments, **values))
        return self[-1].outputs[0]


def composite(name, inputs, decompose, **attributes):
    parameters, chain = [Tensor(t.dtype, t.shape) for t in inputs], Chain()
    decompose(chain, *parameters).shape = inputs[0].shape
    call = operator(
        "STABLEHLO_COMPOSITE",
        inputs,
        Tensor("float32", inputs[0].shape),
        "StableHLOComposite",
        name=name,
        decomposition_subgraph_index=1,
        composite_attributes=bytes(flexbuffers.Dumps(attributes)),
    )
    CASES.add(Subgraph([call]), Subgraph(chain, inputs=parameters))


def spelled_attention(do, q, k, v, mask, cap=None):
    q, k, v = (do("TRANSPOSE", [t, [0, 2, 1, 3]]) for t in (q, k, v))
    k, v = (do("GATHER", [t, [0, 0, 1, 1]], None, "Gather", axis=1) for t in (k, v))
    scores = do(
        "MUL", [do("BATCH_MATMUL", [q, k], None, "BatchMatMul", adj_y=1), 0.25], None, "Mul"
    )
    scores = do("ADD", [do("TANH", [scores]) if cap else scores, mask], None, "Add")
    y = do(
        "BATCH_MATMUL", [do("SOFTMAX", [scores], None, "Softmax", beta=1), v], None, "BatchMatMul"
    )
    return do("TRANSPOSE", [y, [0, 2, 1, 3]])


def spelled_rms_norm(do, x, axes):
    mean = do("MEAN", [do("SQUARE", [x]), axes], None, "Reducer", keep_dims=True)
    return do("MUL", [x, do("RSQRT", [do("ADD", [mean, 0.125], None, "Add")])], None, "Mul")


def spelled_group_norm(do, x, scale, shift):
    x = do("RESHAPE", [x, [2, 12, 2, 3]])
    x = do("SUB", [x, do("MEAN", [x, [1, 3]], None, "Reducer", keep_dims=True)], None, "Sub")
    x = do("RESHAPE", [spelled_rms_norm(do, x, [1, 3]), [2, 3, 4, 6]])
    return do("ADD", [do("MUL", [x, scale], None, "Mul"), shift], None, "Add")


def composites():
    shapes = (1, 3, 4, 8), (1, 5, 2, 8), (1, 5, 2, 8), (1, 1, 3, 5)
    inputs, name = [given(normal(*shape)) for shape in shapes], "odml.scaled_dot_product_attention"
    composite(name, inputs, spelled_attention, scale=0.25)
    composite(name, inputs, lambda *given: spelled_attention(*given, 1), scale=0.25, logit_cap=1.0)
    composite(
        "odml.rms_norm",
        [given(normal(2, 3, 6)), matrix(6)],
        lambda do, x, w: do("MUL", [spelled_rms_norm(do, x, [2]), w], None, "Mul"),
        epsilon=0.125,
    )
    inputs = [given(normal(2, 3, 4, 6)), matrix(6), matrix(6)]
    groups = {"epsilon": 0.125, "num_groups": 2, "channel_axis": 3}
    composite("odml.group_norm", inputs, spelled_group_norm, **groups)
    composite("anything.else", [given(normal(5))], lambda do, x: do("SIN", [x]))


for family in (
    *(rnns, float_lstms, integer_lstms, legacy_lstm, svdfs, random_numbers),
    *(branches, loops, variables, composites),
):
    family()
