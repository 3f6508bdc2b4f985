"""The zoo's architectures in PyTorch on CUDA, set up as one would for speed.

Batch norm is folded, images are channels-last, cuDNN tunes itself, and host memory is pinned. Time
does not depend on the weights, so they are random. PyTorch is imported only where it is timed.
"""

import sys
from collections.abc import Callable
from typing import Any

Runs = dict[str, Callable[[], object]]
WARMING_RUNS = 3


def architecture(model: str) -> tuple[Any, Any]:
    """A network and an input."""
    import torch

    if model == "minilm":
        from transformers import BertConfig, BertModel

        config = BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        return BertModel(config, add_pooling_layer=False), torch.randint(0, 30000, (1, 128))
    if model == "whisper_encoder":
        from transformers import WhisperConfig, WhisperModel

        return WhisperModel(WhisperConfig()).encoder, torch.randn(1, 80, 3000)

    import torchvision
    from torch.fx.experimental.optimization import fuse

    name, _, batch = model.partition("_batch")
    network = torchvision.models.get_model(name).eval()
    network = network if name.startswith("vit") else fuse(network)
    return network.to(memory_format=torch.channels_last), torch.randn(int(batch or 1), 3, 224, 224)


def forward_in(model: str, dtype: Any) -> tuple[Callable[[Any], Any], Any]:
    """A function between tensors on the device, as the zoo's files have them, and its input."""
    import torch

    network, host = architecture(model)
    network = network.eval().to("cuda", dtype)

    def forward(x: Any) -> Any:
        if x.dim() == 4:
            return network(x.to(dtype, memory_format=torch.channels_last)).float()
        return network(x.to(dtype) if x.is_floating_point() else x)[0].float()

    return forward, host.pin_memory()


def eager(forward: Callable[[Any], Any], host: Any) -> Callable[[], object]:
    return lambda: forward(host.cuda()).cpu()


def captured(forward: Callable[[Any], Any], host: Any) -> Callable[[], object]:
    """A run that replays a CUDA graph, which includes the copies in and out."""
    import torch

    x = host.cuda()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(WARMING_RUNS):
            y = forward(x)
    torch.cuda.synchronize()
    result = torch.empty_like(y, device="cpu").pin_memory()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.copy_(host, non_blocking=True)
        result.copy_(forward(x), non_blocking=True)

    def run() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return result, x, forward  # The graph holds no reference to the memory that it uses.

    return run


def open_torch(model: str, compiles: bool) -> Runs:
    """The ways to run a model, by precision and name. One that PyTorch fails at is left out."""
    import torch
    from torch._inductor import config

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    config.freezing = True
    runs: Runs = {}
    for precision, dtype in (("f32", torch.float32), ("f16", torch.float16)):
        forward, host = forward_in(model, dtype)
        runs[f"{precision} eager"] = eager(forward, host)
        try:
            runs[f"{precision} graph"] = captured(forward, host)
            if compiles and precision == "f16":
                runs[f"{precision} compile"] = captured(torch.compile(forward), host)
        except RuntimeError as failure:
            print(f"{model} in {precision}: {failure}", file=sys.stderr)
    return runs
