"""The networks' architectures, and their export to ONNX. Each takes uint8 images and returns logits."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from docspot.nn.runtime import INPUT_NAME
from docspot.spotting.classification.patches import CHANNEL_COUNT


def _build_convolutions(widths: Sequence[int], strides: Sequence[int]) -> list[nn.Conv2d]:
    """Return 3 x 3 convolutions from each of `widths` to the next."""
    pairs = zip(pairwise(widths), strides, strict=True)
    layers = [nn.Conv2d(*pair, 3, stride, 1) for pair, stride in pairs]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return layers


class ForegroundNetwork(nn.Module):
    """A U-Net that gives each pixel of a crop the logit of belonging to the symbol."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            _build_convolutions((6, 16, 32, 32, 48, 48, 64, 64), (1, 2, 1, 2, 1, 2, 1))
        )
        self.decoder = nn.ModuleList(_build_convolutions((64, 48, 32, 16), (1, 1, 1)))
        self.head = nn.ModuleList(_build_convolutions((16, 16, 4), (1, 1)))

    def forward(self, images: Tensor) -> Tensor:
        """Map (N, 3, H, W), an image and `build_position_channels`, to logits (N, 1, H, W)."""
        images = images.float() / 255
        maps = [torch.cat([functional.pixel_unshuffle(images[:, :1], 2), images[:, 1:, ::2, ::2]], 1)]
        for layer in self.encoder:
            maps.append(layer(maps[-1]).relu())
        features = maps[-1]
        for layer, skip_connection in zip(self.decoder, maps[5::-2], strict=True):
            features = functional.interpolate(layer(features).relu(), scale_factor=2) + skip_connection
        return functional.pixel_shuffle(self.head[1](self.head[0](features).relu()), 2)


class MatchClassifier(nn.Module):
    """Gives a patch the logit of showing an instance of the template's symbol."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            _build_convolutions((CHANNEL_COUNT, 32, 32, 32, 96, 96), (2, 2, 1, 2, 1))
        )
        self.head = nn.ModuleList([nn.Conv2d(2 * 96, 64, 1), nn.Conv2d(64, 1, 1)])

    def forward(self, patches: Tensor) -> Tensor:
        """Map patches (N, CHANNEL_COUNT, 40, 40) to logits (N,)."""
        features = patches.float() / 255
        for layer in self.encoder:
            features = layer(features).relu()
        pooled = torch.cat([functional.avg_pool2d(features, 5), functional.max_pool2d(features, 5)], 1)
        return self.head[1](self.head[0](pooled).relu()).flatten()


def load_weights(network: nn.Module, path: Path) -> None:
    """Set the parameters of `network` to those of a file that `export_network` wrote."""
    arrays = {item.name: onnx.numpy_helper.to_array(item) for item in onnx.load(path).graph.initializer}
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})


def export_network(network: nn.Module, example: Tensor, dynamic_axes: dict[int, object], path: Path) -> None:
    """Write `network`, which must be on the CPU, as one ONNX file without the exporter's stack traces."""
    program = torch.onnx.export(
        network, (example,), input_names=[INPUT_NAME], dynamic_shapes=(dynamic_axes,), verbose=False
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
    onnx.save(model, path)
