"""The custom operators of .tflite files, against NumPy."""

import numpy as np
import pytest

from writers.running import assert_close, floats, integers, refusal, start
from writers.tflite import Operator, Subgraph, Tensor, constant, custom_options, given, write
from writers.tflite_custom import (
    FFT_LENGTH,
    HANN,
    NOISE_OPTIONS,
    SAME,
    VALID,
    custom,
    filter_bank_tables,
    frames,
    front_end,
    gain_table,
    int16s,
    pool_and_unpool,
    post_process,
    rfft,
    with_struct,
)


def run(*operators):
    subgraph = operators[0] if isinstance(operators[0], Subgraph) else Subgraph(operators)
    return start(write(subgraph)).run(*subgraph.examples())


def test_unpooling_puts_each_maximum_back():
    x = floats(2, 4, 9, 3)
    pooled, spread = run(pool_and_unpool(given(x), 2, 3))
    want = x.reshape(2, 2, 2, 3, 3, 3).max((2, 4))
    assert_close(pooled, want)
    assert_close(spread, np.where(x == want.repeat(2, 1).repeat(3, 2), x, 0))


def test_argmax_counts_places_in_a_padded_window_and_breaks_ties_by_column():
    x = np.float32([[0, 5, -1], [5, 0, -2], [1, 2, -3]]).reshape(1, 3, 3, 1)
    outputs = [Tensor(), Tensor()]
    _, places = run(with_struct("MaxPoolingWithArgmax2D", [given(x)], outputs, SAME, 2, 2, 2, 2, 0))
    assert_close(places[0, ..., 0], [[2.1, 0.1], [1.1, 0.1]])


@pytest.mark.parametrize(("padding", "cut"), [(VALID, np.s_[:, :]), (SAME, np.s_[:-1, 1:-1])])
def test_a_transposed_convolution_with_bias(padding, cut):
    x, w, bias = floats(1, 4, 3, 2), floats(5, 3, 3, 2), floats(5)
    inputs = [given(x), constant(w), constant(bias)]
    (got,) = run(with_struct("Convolution2DTransposeBias", inputs, [Tensor()], padding, 1, 2))
    want = np.zeros((9, 5, 5)) + bias
    for row, column in np.ndindex(4, 3):
        want[2 * row : 2 * row + 3, column : column + 3] += (w @ x[0, row, column]).transpose(
            1, 2, 0
        )
    assert_close(got[0], want[cut])


def affine(angle=0.0, scale=(1, 1), shift=(0, 0)):
    matrix = np.eye(4, dtype=np.float32)
    matrix[:2, :2] = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix[:2, :2] *= scale
    matrix[:2, 3] = shift
    return matrix


def test_a_transform_from_landmarks_frames_them():
    points, subset = 9 * floats(1, 20, 3), [3, 4, 11, 19, 7]
    options = {"left_rotation_idx": 2, "right_rotation_idx": 5, "target_rotation_radians": 0.25}
    options |= {"output_width": 8, "output_height": 6, "scale_x": 1.5, "scale_y": 1.25}
    name = "Landmarks2TransformMatrix"
    (got,) = run(custom(name, [given(points)], Tensor(), 2, subset_idxs=subset, **options))

    dx, dy, _ = points[0, 5] - points[0, 2]
    angle = 0.25 - np.arctan2(dy, dx)
    level = points[0, subset, :2] @ affine(angle)[:2, :2].T
    centre, size = (level.max(0) + level.min(0)) / 2, np.ptp(level, 0) * [1.5 / 8, 1.25 / 6]
    want = affine(-angle) @ affine(scale=size, shift=centre) @ affine(shift=(-4, -3))
    assert_close(got, want[None], 1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_landmarks_are_transformed_in_the_plane(dimensions):
    points, matrix = floats(1, 7, dimensions), affine(0.4, (2, 3), (5, -1))
    (got,) = run(custom("TransformLandmarks", [given(points), given(matrix[None])], Tensor(), 2))
    points[..., :2] = points[..., :2] @ matrix[:2, :2].T + matrix[:2, 3]
    assert_close(got, points)


def test_a_transformed_tensor_is_sampled_at_pixel_centres_and_zero_outside():
    x, matrix = floats(1, 6, 7, 3), affine(0.4, (1.3, 0.9), (1, -1))
    inputs, size = [given(x), given(matrix[None])], {"output_height": 5, "output_width": 8}
    (got,) = run(custom("TransformTensorBilinear", inputs, Tensor(), 2, **size))
    want = np.zeros((5, 8, 3))
    for row, column in np.ndindex(5, 8):
        across, down = matrix[:2] @ [column + 0.5, row + 0.5, 0, 1] - 0.5
        if 0 <= across <= 6 and 0 <= down <= 5:
            tents = [(1 - abs(np.arange(n) - at)).clip(0) for n, at in ((6, down), (7, across))]
            want[row, column] = np.einsum("y,x,yxc", *tents, x[0])
    assert 0 < np.count_nonzero(want) < want.size
    assert_close(got[0], want)


def test_an_older_face_mesh_operator_is_refused():
    operator = custom("TransformLandmarks", [given(floats(1, 7, 2))] * 2, Tensor(), 1)
    assert "version is 1, wanted 2" in refusal(write(Subgraph([operator])))


@pytest.mark.parametrize(
    ("regular", "anchors", "classes", "scores"),
    [(False, [1, 2], [0, 1], [0.9, 0.5]), (True, [1, 0, 2], [0, 1, 1], [0.9, 0.8, 0.5])],
)
def test_detection_keeps_the_best_of_overlapping_boxes(regular, anchors, classes, scores):
    centres = np.float32([[1, 1, 2, 2], [1, 1.1, 2, 2], [9, 9, 2, 4], [5, 5, 1, 1]])
    by_class = np.float32([[[1, 0.6, 0.8], [1, 0.9, 0.1], [1, 0.2, 0.5], [1, 0.4, 0.1]]])
    operator = post_process(
        given(np.zeros((1, 4, 4), np.float32)),
        given(by_class),
        constant(centres),
        max_detections=4,
        max_classes_per_detection=1,
        num_classes=2,
        nms_score_threshold=0.5,
        nms_iou_threshold=0.5,
        use_regular_nms=regular,
    )
    *got, count = run(operator)
    corners = np.hstack([centres[:, :2] - centres[:, 2:] / 2, centres[:, :2] + centres[:, 2:] / 2])
    assert count == [len(anchors)]
    for result, want in zip(got, (corners[anchors], classes, scores)):
        assert_close(result[0, : len(anchors)], want)
        assert not result[0, len(anchors) :].any()


@pytest.mark.parametrize(("dtype", "over"), [(np.int16, 64), (np.int32, 64), (np.float32, 1)])
def test_rfft_pads_and_in_fixed_point_divides_by_its_length(dtype, over):
    x = integers(-20000, 20000, 2, 50, dtype=dtype)
    (got,) = run(rfft(given(x), 64))
    want = np.fft.rfft(x.astype(float), 64).view(float) / over
    np.testing.assert_allclose(got, want, atol=0.1 if dtype == np.float32 else 4)


def test_each_stage_of_the_audio_front_end_follows_from_the_one_before():
    stream = frames(12)[1:]
    session, noise = start(write(front_end(given(stream[0])))), 0
    falling, rising, starts, _, _ = filter_bank_tables()
    of_new = np.tile([NOISE_OPTIONS["smoothing"], NOISE_OPTIONS["alternate_smoothing"]], 6)
    for frame in stream:
        results = [x.astype(np.int64) for x in session.run(frame)]
        windowed, scaled, bits, bins, energy, bank, roots, cleaned, estimate, level, logs = results
        assert (windowed == frame * HANN >> 12).all()
        assert (scaled == windowed << bits).all()
        assert 2**14 <= abs(scaled).max() <= 2**15
        want = np.fft.rfft(scaled, FFT_LENGTH).view(float) / FFT_LENGTH
        np.testing.assert_allclose(bins, want, atol=4)
        assert (energy == (bins.reshape(-1, 2) ** 2).sum(1)).all()
        used = energy[starts[0] :][: len(falling)]
        falls, rises = (np.add.reduceat(used * w, starts - starts[0]) for w in (falling, rising))
        assert (bank == rises[:-1] + falls[1:]).all()
        assert (roots == np.round(np.sqrt(bank)).astype(int) >> bits).all()

        raised = (roots << 10) % 2**32
        noise = (raised * of_new + noise * (2**14 - of_new)) >> 14
        assert (estimate == noise).all()
        assert (cleaned == np.maximum((raised - noise).clip(0) >> 10, roots * 819 >> 14)).all()
        np.testing.assert_allclose(logs, 64 * np.log((8 * level).clip(1)), atol=1)


def test_pcan_shrinks_the_signal_times_its_gain():
    signal, noise = np.uint32([10, 10, 3000, 3000]), np.uint32([0, 2, 1 << 9, 1 << 20])
    inputs = [given(signal), given(noise), int16s(gain_table())]
    (got,) = run(custom("SignalPCAN", inputs, Tensor("uint32"), snr_shift=6))
    ratio = signal * gain_table()[[0, 2, 34, 78]] / 2**18
    np.testing.assert_allclose(got, 64 * np.where(ratio < 2, ratio**2 / 4, ratio - 1), atol=1)


def test_energy_is_zero_outside_its_range():
    x = given(np.int16([1, 2, 3, 4, -32768, -32768, 7, 8]))
    (got,) = run(custom("SignalEnergy", [x], Tensor("uint32"), start_index=1, end_index=3))
    assert got.tolist() == [0, 25, 2**31, 0]


def test_a_missing_option_is_named():
    operator = custom("SignalWindow", [given(np.int16([1])), int16s([1])], Tensor("int16"))
    assert "the option shift is absent" in refusal(write(Subgraph([operator])))


def test_an_app_supplies_an_operator_and_gets_its_options():
    x = floats(3)
    operator = Operator("Scale", [given(x), None], [Tensor(shape=(3,))], custom_options(b"\7"))
    scale = {"Scale": lambda x, options: x * options[0]}
    assert_close(start(write(Subgraph([operator])), custom_ops=scale).run(x)[0], 7 * x)
