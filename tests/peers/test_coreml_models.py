"""Whole networks, converted and compressed by coremltools as an app's author would do it."""

import coremltools as ct
import coremltools.optimize.coreml as optimize
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import pteron

WIDTH = 32


class Tagger(torch.nn.Module):
    def __init__(self, recurrent):
        super().__init__()
        self.embed = torch.nn.Embedding(50, WIDTH)
        self.recurrent = recurrent(WIDTH, WIDTH, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.recurrent(self.embed(tokens))[0]


def small_convnet():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, WIDTH, 4, stride=2),
        torch.nn.ReLU(),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(WIDTH, 4),
    ).eval()


def converted(network, example, ios=18, **options):
    options.setdefault("inputs", [ct.TensorType("x", example.shape, np.float32)])
    return ct.convert(
        torch.jit.trace(network, example),
        minimum_deployment_target=getattr(ct.target, f"iOS{ios}"),
        compute_precision=ct.precision.FLOAT32,
        skip_model_load=True,
        **options,
    )


def loaded(model, path):
    model.save(str(path.with_suffix(".mlpackage")))
    return pteron.load(path.with_suffix(".mlpackage"))


def test_an_image_classifier_with_enumerated_sizes(tmp_path):
    network, classes = small_convnet(), ["north", "east", "south", "west"]
    sizes = ct.EnumeratedShapes([(1, 3, 8, 8), (1, 3, 12, 20)])
    picture = ct.ImageType("x", sizes, 1 / 255, [-1, 0, 1], ct.colorlayout.BGR)
    options = {"inputs": [picture], "classifier_config": ct.ClassifierConfig(classes)}
    model = loaded(converted(network, torch.zeros(1, 3, 8, 8), 15, **options), tmp_path / "a")
    rgb = torch.randint(256, (1, 3, 12, 20)).float()
    want = network(rgb.flip(1) / 255 + torch.tensor([-1, 0, 1]).reshape(3, 1, 1))[0].detach()
    label, scores = model.session().run(rgb.numpy())
    assert (label, list(model.outputs()[1].labels)) == (classes[want.argmax()], classes)
    assert_allclose(scores, want, atol=1e-5)
    with pytest.raises(pteron.Error, match="enumerated"):
        model.session().run(np.zeros((1, 3, 12, 8), np.float32))


@pytest.mark.parametrize("recurrent", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_network_over_a_range_of_lengths(tmp_path, recurrent):
    torch.manual_seed(0)
    network = Tagger(recurrent).eval()
    tokens = ct.TensorType("tokens", (1, ct.RangeDim(1, 64)), np.int32)
    model = converted(network, torch.zeros(1, 5, dtype=torch.int32), 17, inputs=[tokens])
    session = loaded(model, tmp_path / "a").session()
    for length in (7, 1, 40):
        x = torch.randint(50, (1, length), dtype=torch.int32)
        assert_allclose(session.run(x.numpy())[0], network(x).detach(), atol=1e-5)


def quantized(joint=False, **options):
    config = optimize.OpLinearQuantizerConfig(weight_threshold=16, **options)
    return lambda m: optimize.linear_quantize_weights(m, optimize.OptimizationConfig(config), joint)


def palettized(joint=False, **options):
    config = optimize.OpPalettizerConfig("uniform", weight_threshold=16, **options)
    return lambda m: optimize.palettize_weights(m, optimize.OptimizationConfig(config), joint)


def pruned(model):
    config = optimize.OpMagnitudePrunerConfig(0.6, weight_threshold=16)
    return optimize.prune_weights(model, optimize.OptimizationConfig(config))


COMPRESSIONS = {
    "ios16-linear": (16, [quantized(mode="linear")]),
    "ios16-palette": (16, [palettized(nbits=6)]),
    "ios16-sparse": (16, [pruned]),
    "blocks": (18, [quantized(dtype="int4", granularity="per_block", block_size=16)]),
    "groups": (18, [palettized(nbits=3, granularity="per_grouped_channel", group_size=2)]),
    "scaled-palette": (18, [palettized(nbits=4, enable_per_channel_scale=True)]),
    "quantized-palette": (18, [palettized(nbits=4), quantized(True, granularity="per_tensor")]),
    "sparse-palette": (18, [pruned, palettized(True, nbits=2)]),
    "sparse-linear": (18, [pruned, quantized(True, mode="linear")]),
}


@pytest.mark.parametrize(("ios", "steps"), COMPRESSIONS.values(), ids=COMPRESSIONS)
def test_compressed_weights_equal_their_decompression(tmp_path, ios, steps):
    network = small_convnet()
    x = torch.randn(1, 3, 8, 8)
    model = converted(network, x, ios)
    for step in steps:
        model = step(model)
    (got,) = loaded(model, tmp_path / "small").session().run(x.numpy())
    (want,) = loaded(optimize.decompress_weights(model), tmp_path / "big").session().run(x.numpy())
    assert_allclose(got, want, atol=1e-5)
    assert abs(got - network(x).detach().numpy()).max() > 1e-5, "nothing was compressed"


def test_functions_that_share_weights(tmp_path):
    network, functions = small_convnet(), ct.utils.MultiFunctionDescriptor()
    inputs = {"one": torch.randn(1, 3, 8, 8), "many": torch.randn(5, 3, 6, 6)}
    for name, x in inputs.items():
        converted(network, x).save(str(tmp_path / f"{name}.mlpackage"))
        functions.add_function(str(tmp_path / f"{name}.mlpackage"), "main", name)
    functions.default_function_name = "one"
    ct.utils.save_multifunction(functions, str(tmp_path / "both.mlpackage"))
    session = pteron.load(tmp_path / "both.mlpackage").session()
    for name, x in inputs.items():
        assert_allclose(session.run(x.numpy(), method=name)[0], network(x).detach(), atol=1e-5)


def test_a_neural_network_is_refused_by_name(tmp_path):
    x = torch.zeros(1, 3, 8, 8)
    traced, inputs = torch.jit.trace(small_convnet(), x), [ct.TensorType("x", x.shape)]
    model = ct.convert(traced, inputs=inputs, convert_to="neuralnetwork", skip_model_load=True)
    model.save(str(tmp_path / "old.mlmodel"))
    with pytest.raises(pteron.Error, match="NeuralNetwork, wanted an ML Program"):
        pteron.load(tmp_path / "old.mlmodel")
