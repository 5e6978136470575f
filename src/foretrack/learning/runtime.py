"""Running a model's graph with ONNX Runtime."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from foretrack.arrays import Array
from foretrack.learning.modelfile import GRAPH, ModelFile, damaged
from foretrack.progress import steps

Part = TypeVar("Part")
Result = TypeVar("Result")


class Runner(Protocol):
    """A network, ready to run on named arrays."""

    outputs: list[str]

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]: ...


class Graph:
    """Uses one thread a call, so that ``in_parallel`` can overlap it with the NumPy work around it."""

    def __init__(self, model: ModelFile, member: str = GRAPH) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        try:
            self._session = onnxruntime.InferenceSession(
                model.members[member], options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise damaged(model.name, error) from None
        self._name = model.name
        self._inputs = [item.name for item in self._session.get_inputs()]
        self.outputs = [item.name for item in self._session.get_outputs()]

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        try:
            outputs = self._session.run(None, {name: inputs[name] for name in self._inputs})
        except InvalidArgument as error:
            raise damaged(self._name, "its network takes other inputs") from error
        return dict(zip(self.outputs, outputs, strict=True))


def in_parallel(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    if len(parts) == 1:
        return [work(parts[0])]
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(steps(pool.map(work, parts), len(parts)))
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)
