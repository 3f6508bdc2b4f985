"""Small .tflite files that between them use every builtin that keeps no state."""

import numpy as np

from writers.tflite import Subgraph, Tensor, constant, given, packed, sparse
from writers.tflite_cases import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Cases,
    bias_for,
    codes,
    longs,
    normal,
    operator,
    quantized,
    truths,
    weights,
    whole,
)
from writers.tflite_custom import pool_and_unpool, post_process, with_struct

CASES = Cases()
one = CASES.one
QUANTIZED = ("int8", "uint8", "int16")


def real(*shape):
    return given(normal(*shape))


def positive(*shape):
    return given(np.abs(normal(*shape)) + np.float32(0.1))


def ints(low, high, *shape, dtype=np.int32):
    return given(whole(low, high, *shape, dtype=dtype))


def pairs(*shape):
    return given(normal(*shape) + np.complex64(1j) * normal(*shape))


def unary():
    for name in (
        *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "RELU"),
        *("RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE"),
    ):
        one(name, [given(normal(3, 17, times=3))])
    for name in ("LOG", "RSQRT", "SQRT"):
        one(name, [positive(3, 17)])
    for name in ("ABS", "NEG", "SIGN"):
        one(name, [ints(-9, 9, 20)])
    one("ROUND", [given([-2.5, -0.5, 0.5, 1.5, 1.6])])
    one("LOGICAL_NOT", [given(truths(9))])
    one("LEAKY_RELU", [real(20)], None, "LeakyRelu", alpha=1.5)
    one("PRELU", [real(1, 3, 4, 5), normal(1, 1, 5)])
    for approximate in (False, True):
        one("GELU", [real(20)], None, "Gelu", approximate=approximate)
    for dtype in QUANTIZED:
        one("RELU", [codes(dtype, 99)], quantized(dtype, 3), steps=1)
        one("LEAKY_RELU", [codes(dtype, 99)], None, "LeakyRelu", alpha=0.2, steps=1)
    one("LOGISTIC", [codes("uint8", 99)], Tensor("uint8", (), 1 / 256), steps=1)
    one("TANH", [codes("uint8", 99)], Tensor("uint8", (), 1 / 128, 128), steps=1)
    one("HARD_SWISH", [codes("uint8", 99)], steps=1)
    one("PRELU", [codes("uint8", 1, 4, 5), codes("uint8", 5, span=1)], steps=1)
    for name in ("LOGISTIC", "TANH"):  # LiteRT interpolates in a table.
        one(name, [codes("int16", 99)], Tensor("int16", (), 2**-15), steps=8)


def binary():
    for name in ("ADD", "SUB", "MUL", "DIV"):
        table = name.title()
        for fused in (RELU, RELU6, RELU_N1_TO_1):
            one(name, [real(2, 1, 5), positive(3, 1)], None, table, fused_activation_function=fused)
        one(name, [ints(-50, 50, 4, 5), [3, -4, 5, 6, -7]], None, table)
    for name in ("ADD", "SUB", "MUL"):
        one(name, [ints(-(2**30), 2**30, 9, dtype=np.int64), longs(2**32)], None, name.title())
        for dtype in QUANTIZED:
            inputs = [codes(dtype, 4, 9), codes(dtype, 9, span=2)]
            general = {} if name == "MUL" else {"pot_scale_int16": False}
            one(name, inputs, quantized(dtype, 7), name.title(), steps=1, **general)
    one("MUL", [pairs(2, 3), pairs(3)], None, "Mul")
    one("ADD_N", [real(7), real(7), real(7)])
    for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD"):
        one(name, [real(4, 5), real(5)])
        one(name, [ints(-50, 50, 4, 5), [3, -4, 5, 6, -7]])
    one("MAXIMUM", [codes("uint8", 4, 5), codes("uint8", 5)])
    one("POW", [positive(4, 5), real(5)])
    one("POW", [ints(-4, 4, 9), ints(0, 5, 9)])
    one("ATAN2", [real(20), real(20)])
    for dtype in (np.int8, np.uint16, np.int32):
        one("BITWISE_XOR", [ints(0, 99, 4, 5, dtype=dtype), ints(0, 99, 5, dtype=dtype)])
        shifts = np.array([0, 1, 7, 40]).astype(dtype)
        one("RIGHT_SHIFT", [given(np.array([-100, 100, -1, -77]).astype(dtype)), shifts])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        one(name, [given(truths(4, 5)), given(truths(5))])
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        one(name, [ints(0, 3, 4, 5), ints(0, 3, 5)], "bool")
    one("LESS", [codes("int8", 30), codes("int8", 30, span=2.7)], "bool")
    one("SELECT", [given([True, False, True]), real(3, 3), real(3, 3)], "float32")
    one("SELECT_V2", [given(truths(3)), ints(0, 9, 2, 1), ints(0, 9, 3)], "int32")
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        one(f"STABLEHLO_{name}", [real(4, 5), real(4, 5)])
    one("STABLEHLO_AND", [ints(-99, 99, 9), ints(-99, 99, 9)])
    one("STABLEHLO_SHIFT_LEFT", [ints(0, 99, 9), ints(0, 9, 9)])


def conversions():
    for dtype in ("int32", "int64", "uint8", "int16", "bool", "float16", "float64", "complex64"):
        one("CAST", [given(np.abs(normal(9, times=20)))], dtype)
    one("CAST", [pairs(5)], "float32")
    one("CAST", [given(normal(5).astype(np.float16))], "float32")
    one("CAST", [packed(whole(-8, 7, 3, 3), 4)], "float32")
    one("BITCAST", [real(5)], "int32")
    one("BITCAST", [ints(-(2**31), 2**31 - 1, 5)], "int8")
    one("BITCAST", [ints(-999, 999, 3, 4, dtype=np.int16)], "int64")
    for dtype in QUANTIZED:
        one("QUANTIZE", [real(50)], quantized(dtype, 2))
        one("DEQUANTIZE", [codes(dtype, 50)], "float32")
        one("QUANTIZE", [codes(dtype, 50)], quantized("int8", 3), steps=1)
    one("QUANTIZE", [codes("int16", 50)], Tensor("int32", (), 1e-4), steps=1)
    one("QUANTIZE", [real(3, 4)], Tensor("int8", (3, 4), [0.1, 0.2, 0.3], [1, -2, 3]))
    by_column = {"scale": [0.1, 0.2, 0.3], "zero": [1, -2, 3], "axis": 1}
    one("DEQUANTIZE", [constant(whole(-9, 9, 2, 3, dtype=np.int8), **by_column)], "float32")
    one("DEQUANTIZE", [normal(7).astype(np.float16)], "float32")
    one("DEQUANTIZE", [packed(whole(-8, 7, 2, 4), 4, scale=0.5)], "float32")
    one("DEQUANTIZE", [packed(whole(-2, 1, 2, 4), 2, scale=0.5)], "float32")
    one("FAKE_QUANT", [real(50)], None, "FakeQuant", min=-0.9, max=1.3, num_bits=5)
    dense = normal(8, 12) * truths(4, 3).repeat(2, 0).repeat(4, 1)
    for tensor in (sparse(dense), sparse(dense, (2, 4), np.uint16), sparse(dense, (), np.uint8)):
        one("DENSIFY", [tensor], Tensor("float32", (8, 12)))
    one("FULLY_CONNECTED", [real(3, 12), sparse(dense), normal(8)], None, "FullyConnected")
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        one(name, [pairs(2, 3)], "float32")
    for lengths in ([4, 8], [8, 4], [1, 16]):
        one("RFFT2D", [real(2, 5, 6), lengths], "complex64")


def window(padding, strides=(2, 1), **more):
    return {"padding": padding, "stride_h": strides[0], "stride_w": strides[1], **more}


def convolutions():
    dilated = {"dilation_h_factor": 1, "dilation_w_factor": 2}
    for padding in (SAME, VALID):
        plain, x = window(padding, fused_activation_function=RELU6), real(2, 8, 7, 4)
        one("CONV_2D", [x, normal(6, 3, 2, 4), normal(6)], None, "Conv2D", **plain, **dilated)
        one("CONV_2D", [x, real(6, 3, 2, 2), real(6)], None, "Conv2D", **plain)
        inputs = [x, normal(1, 3, 2, 8), normal(8)]
        one("DEPTHWISE_CONV_2D", inputs, None, "DepthwiseConv2D", **plain, **dilated)
        deep = window(padding, (1, 2), stride_d=3, dilation_h_factor=2)
        inputs = [real(1, 7, 6, 5, 2), normal(2, 2, 3, 2, 3), normal(3)]
        one("CONV_3D", inputs, None, "Conv3D", **deep)

    for padding, height, width in ((SAME, 8, 9), (SAME, 7, 7), (VALID, 9, 10), (VALID, 10, 12)):
        for shape in (constant, given):
            inputs = [shape([1, height, width, 3]), normal(3, 3, 4, 2), real(1, 4, 3, 2), normal(3)]
            fused = window(padding, (2, 3), fused_activation_function=RELU)
            one("TRANSPOSE_CONV", inputs, "float32", "TransposeConv", **fused)
    for padding, shape in ((SAME, [1, 4, 3, 8, 3]), (VALID, [1, 5, 5, 8, 3])):
        inputs = [shape, normal(3, 2, 2, 3, 2), real(1, 2, 3, 4, 2), normal(3)]
        deep = window(padding, (1, 2), stride_d=2, dilation_h_factor=2)
        one("CONV_3D_TRANSPOSE", inputs, "float32", "Conv3D", **deep)


def legacy_weights(*shape):
    return constant(whole(0, 255, *shape, dtype=np.uint8), scale=0.004, zero=140)


def quantized_products():
    for dtype in QUANTIZED:
        x, y = codes(dtype, 2, 6, 5, 4), quantized(dtype, 12)
        for name, table, shape, axis in (
            ("CONV_2D", "Conv2D", (8, 3, 3, 4), 0),
            ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 8), 3),
        ):
            w = legacy_weights(*shape) if dtype == "uint8" else weights(*shape, axis=axis)
            fused = window(SAME, fused_activation_function=RELU6)
            one(name, [x, w, bias_for(x, w, 8)], y, table, steps=1, **fused)
        w = legacy_weights(3, 3, 3, 4) if dtype == "uint8" else weights(3, 3, 3, 4, axis=0)
        inputs = [[2, 12, 5, 3], w, x, bias_for(x, w, 3)]
        one("TRANSPOSE_CONV", inputs, y, "TransposeConv", steps=1, **window(SAME))
        w = legacy_weights(7, 20) if dtype == "uint8" else weights(7, 20)
        one("FULLY_CONNECTED", [x, w, bias_for(x, w, 7)], y, "FullyConnected", steps=1)
    for dtype in ("int8", "int16"):
        inputs = [codes(dtype, 2, 3, 5), codes(dtype, 4, 5, span=1)]
        one("BATCH_MATMUL", inputs, quantized(dtype, 9), "BatchMatMul", adj_y=True, steps=1)
    x, y = codes("int8", 1, 3, 3, 8), quantized("int8", 9)
    w = weights(6, 8, axis=0)
    one("FULLY_CONNECTED", [x, w, bias_for(x, w, 6)], y, "FullyConnected", steps=1)
    w = packed(whole(-7, 7, 6, 8), 4, scale=0.05)
    one("FULLY_CONNECTED", [x, w, bias_for(x, w, 6)], y, "FullyConnected", steps=1)
    w = packed(whole(-7, 7, 2, 2, 2, 8), 4, scale=[0.05, 0.03])
    one("CONV_2D", [x, w, bias_for(x, w, 2)], y, "Conv2D", steps=1, **window(SAME))

    x, w = codes("uint8", 4, 32), legacy_weights(8, 32)
    x.zero = w.zero = 128
    outputs = [Tensor("int16", (), 2**-10), Tensor("uint8", (4, 32))]
    shuffled = operator(
        "FULLY_CONNECTED", [x, w, bias_for(x, w, 8)], outputs, "FullyConnected", weights_format=1
    )
    CASES.add(Subgraph([shuffled], outputs[:1]), steps=1)


def hybrid_products():
    """The tolerance is well below what quantizing the input changes."""
    for asymmetric in (False, True):
        flags = {"asymmetric_quantize_inputs": asymmetric, "tolerance": 1e-4}
        for w in (weights(6, 16), weights(6, 16, axis=0)):
            one("FULLY_CONNECTED", [real(3, 16), w, normal(6)], None, "FullyConnected", **flags)
        one("BATCH_MATMUL", [real(2, 3, 16), weights(16, 5)], None, "BatchMatMul", **flags)
    early = weights(6, 16)
    early.dtype = "uint8"
    one("FULLY_CONNECTED", [real(3, 16), early, None], None, "FullyConnected", tolerance=1e-4)
    x = real(2, 6, 5, 4)
    for w in (weights(8, 3, 3, 4), weights(8, 3, 3, 4, axis=0)):
        one("CONV_2D", [x, w, normal(8)], None, "Conv2D", tolerance=1e-4, **window(SAME))
    inputs = [x, weights(1, 3, 3, 8, axis=3), normal(8)]
    one("DEPTHWISE_CONV_2D", inputs, None, "DepthwiseConv2D", tolerance=1e-4, **window(SAME))
    blocks = constant((np.abs(normal(4, 2)) / 16).astype(np.float16)), None, 32
    inputs = [real(3, 64), packed(whole(-8, 7, 4, 64), 4, blocks=blocks), None]
    flags = {"asymmetric_quantize_inputs": True, "delegated": True, "tolerance": 0.02}
    one("FULLY_CONNECTED", inputs, Tensor("float32", (3, 4)), "FullyConnected", **flags)


def layers():
    for keep in (False, True):
        inputs = [real(2, 3, 8), normal(5, 8), normal(5)]
        fused = {"keep_num_dims": keep, "fused_activation_function": RELU}
        one("FULLY_CONNECTED", inputs, None, "FullyConnected", **fused)
    one("FULLY_CONNECTED", [real(2, 3, 4), real(5, 12), None], None, "FullyConnected")
    one("BATCH_MATMUL", [real(2, 1, 5, 3), real(4, 6, 5)], None, "BatchMatMul", adj_x=1, adj_y=1)
    for padding, fused in ((SAME, 0), (VALID, RELU_N1_TO_1)):
        pool = window(padding, filter_height=3, filter_width=2, fused_activation_function=fused)
        one("L2_POOL_2D", [real(2, 7, 6, 3)], None, "Pool2D", **pool)
        for x in (real(2, 7, 6, 3), *(codes(dtype, 2, 7, 6, 3) for dtype in QUANTIZED)):
            one("MAX_POOL_2D", [x], None, "Pool2D", **pool)
            one("AVERAGE_POOL_2D", [x], None, "Pool2D", **pool)
    for flags in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        for size in ([9, 4], [2, 18], given([1, 11])):
            one("RESIZE_BILINEAR", [real(1, 5, 6, 2), size], None, "ResizeBilinear", **flags)
            inputs = [codes("int8", 1, 5, 6, 2), size]
            one("RESIZE_NEAREST_NEIGHBOR", inputs, None, "ResizeNearestNeighbor", **flags)
        inputs = [codes("uint8", 1, 5, 6, 2), [9, 4]]
        one("RESIZE_BILINEAR", inputs, None, "ResizeBilinear", steps=1, **flags)
    for dtype in ("int8", "uint8"):
        inputs, doubled = [codes(dtype, 1, 5, 6, 2), [10, 12]], quantized(dtype, 4, 1, 10, 12, 2)
        one("RESIZE_BILINEAR", inputs, doubled, "ResizeBilinear", delegated=True)
    one("SOFTMAX", [real(2, 3, 9)], None, "Softmax", beta=0.7)
    one("SOFTMAX", [codes("uint8", 3, 9)], Tensor("uint8", (), 1 / 256), "Softmax", beta=1, steps=1)
    one("LOG_SOFTMAX", [real(3, 9)])
    one("LOG_SOFTMAX", [codes("uint8", 3, 9)], Tensor("uint8", (), 1 / 16, 255), steps=1)
    one("L2_NORMALIZATION", [given(normal(3, 9) * np.float32([[1], [0], [1e-8]]))], None, "L2Norm")
    one("L2_NORMALIZATION", [codes("uint8", 9)], Tensor("uint8", (), 2**-7, 128), "L2Norm", steps=1)
    for radius in (0, 2, 20):
        response = {"radius": radius, "bias": 2, "alpha": 0.3, "beta": 0.6}
        inputs = [real(1, 2, 3, 7)]
        one("LOCAL_RESPONSE_NORMALIZATION", inputs, None, "LocalResponseNormalization", **response)


def shapes():
    one("SHAPE", [real(2, 0, 3)], "int64", "Shape", out_type=4)
    one("SHAPE", [pairs(3)], "int32", "Shape", out_type=2)
    one("RANK", [real(2, 3)], "int32")
    one("BROADCAST_ARGS", [given([4, 1, 3]), given([5, 1])])
    one("BROADCAST_TO", [real(3, 1), given([2, 3, 4])])
    one("FILL", [given(longs(2, 3)), given(True)], "bool")
    one("RANGE", [given(10), given(-3), given(-4)])
    one("RANGE", [given(0.5), given(3.0), 0.75])
    one("RESHAPE", [real(2, 6), given([3, -1, 2])])
    one("RESHAPE", [pairs(2, 6), [-1, 4]])
    one("RESHAPE", [real(2, 6)], None, "Reshape", new_shape=np.int32([4, -1]))
    one("RESHAPE", [real(1)], None, "Reshape", new_shape=np.int32([0]))
    one("EXPAND_DIMS", [real(2, 3), -2])
    one("SQUEEZE", [real(1, 3, 1, 1)], None, "Squeeze")
    one("SQUEEZE", [real(1, 3, 1, 1)], None, "Squeeze", squeeze_dims=np.int32([0, -1]))
    one("TRANSPOSE", [ints(0, 99, 2, 3, 4, 5, 2), [4, 0, -2, 1, 2]])
    one("TILE", [real(2, 3, 1), given([2, 1, 3])])
    one("SPACE_TO_DEPTH", [codes("uint8", 2, 6, 9, 2)], None, "SpaceToDepth", block_size=3)
    one("DEPTH_TO_SPACE", [real(2, 2, 3, 18)], None, "DepthToSpace", block_size=3)
    one("SPACE_TO_BATCH_ND", [codes("int8", 2, 5, 4, 2), [2, 3], [[1, 0], [1, 1]]])
    one("SPACE_TO_BATCH_ND", [real(2, 5, 3), [4], given([[2, 1]])])
    one("BATCH_TO_SPACE_ND", [real(12, 3, 2, 2), [2, 3], [[1, 0], [1, 2]]])
    one("BATCH_TO_SPACE_ND", [real(8, 2, 3), [4], given([[2, 1]])])


def slices():
    one("SLICE", [real(4, 5, 6), [1, 0, 2], [2, -1, 0]])
    one("SLICE", [real(4, 5, 6), given(longs(1, 0, 2)), given(longs(2, -1, 3))])
    for begin, end, strides, masks in (
        ([1, -4, 9], [9, -1, -9], [1, 2, -2], {}),
        ([1, 0, 0], [3, 0, 0], [1, -1, 3], {"begin_mask": 6, "end_mask": 6}),
        ([-1, 1], [0, 3], [1, 1], {"shrink_axis_mask": 1}),
        ([0, 0, 1, 0], [0, 0, 4, 0], [1, 1, 2, 1], {"ellipsis_mask": 2, "new_axis_mask": 9}),
    ):
        for kind in (constant, given):
            inputs = [real(4, 5, 6), kind(begin), kind(end), strides]
            one("STRIDED_SLICE", inputs, None, "StridedSlice", **masks)
    inputs = [real(4, 5, 6), [1, 2, 0], [2, 2, 3], [1, 1, 1]]
    one("STRIDED_SLICE", inputs, None, "StridedSlice", offset=True)
    one("SPLIT", [-1, real(2, 6)], ["float32"] * 3, "Split", num_splits=3)
    one("SPLIT_V", [real(7, 2), given([2, -1, 1]), 0], ["float32"] * 3, "SplitV", num_splits=3)
    one("UNPACK", [ints(0, 99, 2, 3, 4)], ["int32"] * 3, "Unpack", num=3, axis=-2)
    one("PACK", [real(2, 3), real(2, 3)], None, "Pack", values_count=2, axis=-1)
    one("REVERSE_V2", [real(2, 3, 4), [1, 2]])
    one("CONCATENATION", [real(2, 3), real(2, 0), real(2, 1)], None, "Concatenation", axis=-1)
    inputs = [codes("uint8", 2, 9), codes("uint8", 3, 9, span=1.7)]
    one("CONCATENATION", inputs, None, "Concatenation", steps=1)
    one("PAD", [codes("uint8", 2, 3), [[1, 0], [2, 1]]])
    one("PAD", [real(2, 3), given(longs(1, 0, 2, 1).reshape(2, 2))])
    one("PADV2", [real(2, 3), [[1, 0], [2, 1]], given([7.5])])
    for mode in (0, 1):
        one("MIRROR_PAD", [real(3, 4), [[1, 2], [3, 0]]], None, "MirrorPad", mode=mode)


def indexing():
    one("GATHER", [real(3, 4, 5), ints(0, 3, 2, 6, dtype=np.int16)], None, "Gather", axis=-2)
    one("GATHER", [ints(0, 99, 4), [3, 0]], None, "Gather")
    for axis, batch in ((1, 1), (3, 1), (2, -1)):
        inputs = [real(2, 3, 4, 5), ints(0, 2, 2, 3, 6)]
        one("GATHER", inputs, None, "Gather", axis=axis, batch_dims=batch)
    one("GATHER_ND", [real(3, 4, 5), ints(0, 2, 6, 2, dtype=np.int64)])
    tables = normal(5, 8), weights(5, 8), weights(5, 8, axis=0)
    for table in (*tables, packed(whole(-8, 7, 5, 8), 4, scale=np.linspace(0.1, 1, 5))):
        one("EMBEDDING_LOOKUP", [given([4, 0, 4]), table], "float32")
    places = [[0, 0, 0], [0, 0, 1], [1, 2, 0], [1, 2, 3]]
    for combiner in range(3):
        inputs = [given([1, 3, 0, 3]), given(places), [2, 3, 4], positive(4), normal(4, 2, 3)]
        one(
            "EMBEDDING_LOOKUP_SPARSE", inputs, "float32", "EmbeddingLookupSparse", combiner=combiner
        )
    inputs = [given([9, 5, -11, 7]), [-11, 0, 9], normal(3, 2)]
    one("HASHTABLE_LOOKUP", inputs, ["float32", "uint8"])
    inputs = [real(5, 2, 3), given([5, 0, 3])]
    one("REVERSE_SEQUENCE", inputs, None, "ReverseSequence", seq_dim=0, batch_dim=2)
    one("SCATTER_ND", [given([[1], [3], [1]]), real(3, 2), [5, 2]], "float32")
    one("SPARSE_TO_DENSE", [given([1, 4]), [6], given(2.5), -1.0], "float32", "SparseToDense")
    inputs = [given([[0, 1], [2, 0]]), given([3, 2]), given([7, 8]), 0]
    one("SPARSE_TO_DENSE", inputs, None, "SparseToDense")
    for shape, starts in (((2, 2, 4), [0, 9, 0]), ((1, 5, 3), [1, 0, -2]), ((2, 5, 4), [1, 1, 1])):
        one("DYNAMIC_UPDATE_SLICE", [real(2, 5, 4), real(*shape), given(starts)])
    one("SEGMENT_SUM", [real(4, 3), given([0, 0, 1, 2])])
    for name in ("SUM", "PROD", "MIN", "MAX"):
        for x in (real(2, 2, 3), ints(-9, 9, 2, 2, 3)):
            one(f"UNSORTED_SEGMENT_{name}", [x, given([[2, -1], [0, 2]]), [4]])
    for axis in (-1, 0, 1):
        one(
            "ONE_HOT",
            [given([[0, -1, 3], [9, 1, 1]]), 4, 2.5, -1.0],
            "float32",
            "OneHot",
            axis=axis,
        )
    one("MATRIX_DIAG", [real(2, 3)])
    one("MATRIX_SET_DIAG", [real(2, 4, 3), real(2, 3)])
    one("MATRIX_SET_DIAG", [real(3, 4), real(3)])
    one("WHERE", [given(truths(3, 4, 2))], "int64")
    one("WHERE", [given([0.0, 1.5, 0.0, -1.0])], "int64")
    one("UNIQUE", [ints(-4, 4, 30)], ["int32", "int64"], "Unique", idx_out_type=4)


def reductions():
    for name in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
        one(name, [real(2, 3, 4), [0, -1, 2]], None, "Reducer", keep_dims=True)
        one(name, [ints(-9, 9, 5, 3), 1], None, "Reducer")
        one(name, [real(2, 3), np.int32([])], None, "Reducer")
    one("REDUCE_PROD", [given([2, 3, 7]), [0]], None, "Reducer", keep_dims=True)
    for dtype in QUANTIZED:
        one("MEAN", [codes(dtype, 2, 3, 4, 5), [1, 2]], quantized(dtype, 2), "Reducer", steps=1)
        one("SUM", [codes(dtype, 9, 3), [1]], quantized(dtype, 12), "Reducer", steps=1)
        one("REDUCE_MAX", [codes(dtype, 9, 3), [1]], None, "Reducer")
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        one(name, [given(truths(9, 2)), [1]], None, "Reducer")
    one("ARG_MAX", [ints(0, 3, 4, 9, 2), -2], "int64", "ArgMax", output_type=4)
    one("ARG_MAX", [given(truths(4, 9)), 1], "int32", "ArgMax", output_type=2)
    one("ARG_MIN", [codes("uint8", 4, 9), [1]], "int32", "ArgMin", output_type=2)
    for exclusive, reverse in ((0, 0), (0, 1), (1, 0), (1, 1)):
        one("CUMSUM", [real(3, 5), 1], None, "Cumsum", exclusive=exclusive, reverse=reverse)
    one("TOPK_V2", [ints(0, 5, 3, 12), given(5)], ["int32", "int32"])
    for x in (given([-5.0, 0.0, 2.5, 11.0]), given(longs(-5, 0, 3, 10))):
        one("BUCKETIZE", [x], "int32", "Bucketize", boundaries=np.float32([0, 2.5, 10]))


def sequential():
    boxes = given(np.concatenate([normal(40, 2, times=0.4), normal(40, 2, times=0.4) + 2], 1))
    scores = real(40)
    one("NON_MAX_SUPPRESSION_V4", [boxes, scores, 30, 0.5, -0.5], ["int32", "int32"])
    for sigma in (0.0, 0.5):
        inputs = [boxes, scores, given(12), 0.7, 0.1, sigma]
        one("NON_MAX_SUPPRESSION_V5", inputs, ["int32", "float32", "int32"])
    for length in (1, 2, 5, 12, 15, 16, 50):  # The hash treats each range of lengths its own way.
        inputs = [normal(4, 8), ints(0, 999, 3, length), real(3)]
        one("LSH_PROJECTION", inputs, "int32", "LSHProjection", type=2)
    inputs = [normal(3, 6), ints(0, 99, 5, 3, dtype=np.uint8)]
    one("LSH_PROJECTION", inputs, "int32", "LSHProjection", type=1)
    for algorithm, length, dtype in ((0, 2, "uint32"), (1, 3, "uint64"), (2, 2, "int32")):
        state = given(whole(0, 2**62, length, dtype=np.uint64))
        outputs = [Tensor("uint64", (length,)), Tensor(dtype, (3, 3))]
        table = "StablehloRngBitGenerator"
        one("STABLEHLO_RNG_BIT_GENERATOR", [state], outputs, table, algorithm=algorithm)


def custom_operators():
    """Those that LiteRT's own package can run."""
    anchors = np.abs(normal(60, 4, times=0.3)) + np.float32(0.2)
    plain = real(1, 60, 6), positive(1, 60, 4), constant(anchors)
    legacy = (
        codes("uint8", 1, 60, 4),
        given(whole(0, 40, 1, 60, 3, dtype=np.uint8), scale=1 / 32),
        constant((anchors * 128).astype(np.uint8), scale=1 / 128),
    )
    limits = {"num_classes": 3, "max_detections": 8, "nms_iou_threshold": 0.4}
    for inputs, options in (
        (plain, {"max_classes_per_detection": 1}),
        (plain, {"max_classes_per_detection": 2}),
        (plain, {"max_classes_per_detection": 1, "use_regular_nms": True}),
        (legacy, {"max_classes_per_detection": 1}),
        (legacy, {"max_classes_per_detection": 1, "use_regular_nms": 1, "detections_per_class": 2}),
    ):
        CASES.add(Subgraph([post_process(*inputs, nms_score_threshold=0.5, **limits, **options)]))

    ties = given(whole(0, 2, 1, 6, 8, 5, dtype=np.float32))
    CASES.add(pool_and_unpool(ties, 2, 2), delegated=True)
    for padding, size, shape in ((1, 3, (8, 12)), (1, 2, (8, 12)), (2, 3, (9, 13))):
        inputs = [real(1, 4, 6, 2), constant(normal(3, size, size, 2)), constant(normal(3))]
        outputs = [Tensor("float32", (1, *shape, 3))]
        transposed = with_struct("Convolution2DTransposeBias", inputs, outputs, padding, 2, 2)
        CASES.add(Subgraph([transposed]), delegated=True)


def combiner(name):
    """The subgraph of a StableHLO reduction."""
    inputs = [Tensor(), Tensor()]
    if name is None:
        return Subgraph([], inputs[1:], inputs)
    return Subgraph([operator(f"STABLEHLO_{name}", inputs)], inputs=inputs)


def stablehlo():
    one("DILATE", [real(3, 2, 4), [2, 1, 3], 0.5])
    edges = {"edge_padding_low": longs(1, -1), "edge_padding_high": longs(-2, 3)}
    one(
        "STABLEHLO_PAD",
        [real(3, 4), 9.0],
        None,
        "StablehloPad",
        interior_padding=longs(2, 0),
        **edges,
    )
    for function in range(1, 5):
        inputs = [real(7, 8), 0.5, longs(2, 3), longs(2, 1), longs(1, 2)]
        one("REDUCE_WINDOW", inputs, None, "ReduceWindow", reduce_function=function)
    for name in ("ADD", "MAXIMUM"):
        reduction = operator(
            "STABLEHLO_REDUCE_WINDOW",
            [real(5, 6), -0.5],
            None,
            "StablehloReduceWindow",
            window_dimensions=longs(2, 3),
            window_strides=longs(3, 1),
            base_dilations=longs(2, 1),
            window_dilations=longs(1, 2),
            padding=longs(2, 1, 0, -1),
            body_subgraph_index=1,
        )
        CASES.add(Subgraph([reduction]), combiner(name))

    vectors = given(longs(0, 0, 1, 0, 2, 1, 0, 1, 1, 1, 0, 2).reshape(2, 3, 2))
    one(
        "STABLEHLO_GATHER",
        [real(3, 4, 2), vectors],
        Tensor("float32", (2, 3, 3, 2)),
        "StablehloGather",
        offset_dims=longs(2, 3),
        collapsed_slice_dims=longs(0),
        start_index_map=longs(1, 0),
        index_vector_dim=2,
        slice_sizes=longs(1, 3, 2),
    )
    for name in ("ADD", "MAXIMUM", None):
        scatter = operator(
            "STABLEHLO_SCATTER",
            [real(3, 4, 2), given(longs(0, 2, 1, 0, 0, 9).reshape(1, 3, 2)), real(1, 3, 2, 2)],
            None,
            "StablehloScatter",
            update_window_dims=longs(2, 3),
            inserted_window_dims=longs(0),
            scatter_dims_to_operand_dims=longs(1, 0),
            index_vector_dim=2,
            update_computation_subgraph_index=1,
        )
        CASES.add(Subgraph([scatter]), combiner(name))


for family in (
    *(unary, binary, conversions, convolutions, quantized_products, hybrid_products, layers),
    *(shapes, slices, indexing, reductions, sequential, stablehlo, custom_operators),
):
    family()
