"""The outputs that every engine is held to: ONNX Runtime's."""

from collections.abc import Sequence
from pathlib import Path

import onnxruntime

from bench.zoo.inputs import Array, Feed
from bench.zoo.tolerance import Tolerance

# Far above the f32 tolerances, so that an engine that ignores only part of its input fails too.
LEAST_RESPONSE = 0.01


class Reference:
    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        # By default its int8 products saturate on AVX2.
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, feed: Feed) -> list[Array]:
        return list(self._session.run(None, feed))


def depends_on_input(first: Sequence[Array], second: Sequence[Array], tolerance: Tolerance) -> bool:
    """Whether the outputs for two inputs differ so much that neither could pass for the other."""
    least = max(LEAST_RESPONSE, tolerance.limit)
    return all(
        tolerance.metric(one, other) > least
        for one, other in zip(first, second, strict=True)
        if one.dtype.kind == "f"
    )
