"""A PyTorch network to an ONNX graph, and its weights back."""

import logging
import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn

from foretrack.arrays import Array
from foretrack.errors import ModelError

_PREFIX = "network."


class _Positional(nn.Module):
    """ONNX graphs take and give lists, where networks use dicts."""

    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(dict(zip(self.names, inputs, strict=True))).values())


def to_onnx(network: nn.Module, example: Mapping[str, Array]) -> bytes:
    """Export for any batch size. Weights keep their names, so that ``load_weights`` can find them."""
    inputs = {name: torch.from_numpy(values[:3].copy()) for name, values in example.items()}
    outputs = list(network.eval()(inputs))
    batch = {0: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Positional(network, list(inputs)).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=((batch,) * len(inputs),),
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # The exporter notes source paths and stack traces on every node.
    for part in (graph, graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        part.ClearField("metadata_props")  # type: ignore[attr-defined]
    content: bytes = graph.SerializeToString()
    return content


def load_weights(network: nn.Module, graph: bytes) -> None:
    """Put an exported graph's weights into a network of the same shape."""
    stored = {
        weight.name.removeprefix(_PREFIX): torch.from_numpy(onnx.numpy_helper.to_array(weight).copy())
        for weight in onnx.load_from_string(graph).graph.initializer
    }
    if missing := [name for name, _ in network.named_parameters() if name not in stored]:
        raise ModelError(f"training cannot continue from this model: its graph has no weight {missing[0]}")
    network.load_state_dict({name: stored.get(name, now) for name, now in network.state_dict().items()})
