"""`detect_speech.py RESULTS SPEECH` streams what `speak.py` wrote through Silero VAD.

It calls the package's model as the package does, which spares installing PyTorch.
"""

import sys
from collections.abc import Mapping
from importlib.metadata import distribution

import numpy as np
import onnxruntime

SILENT_SECONDS = 1


def probabilities(
    session: onnxruntime.InferenceSession, audio: np.ndarray, rate: int
) -> np.ndarray:
    """Of speech, in each 32 ms of each row of `audio`."""
    window, context = rate * 32 // 1000, rate * 4 // 1000
    audio = np.pad(audio, [(0, 0), (context, 0)])
    state = np.zeros((2, len(audio), 128), np.float32)
    found = []
    for start in range(0, audio.shape[1] - context - window, window):
        chunk = audio[:, start : start + context + window]
        probability, state = session.run(
            None, {"input": chunk, "state": state, "sr": np.array(rate)}
        )
        found.append(probability)
    return np.hstack(found)


def recording(speech: Mapping[str, np.ndarray], rate: int) -> np.ndarray:
    """The speech at another rate, between two silences."""
    times = np.arange(0, len(speech["audio"]), speech["rate"] / rate)
    audio = np.interp(times, np.arange(len(speech["audio"])), speech["audio"])
    return np.pad(audio, SILENT_SECONDS * rate).astype(np.float32)


options = onnxruntime.SessionOptions()
options.inter_op_num_threads = options.intra_op_num_threads = 1
model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
wide, narrow = (recording(np.load(sys.argv[2]), rate) for rate in (16000, 8000))
np.savez(
    sys.argv[1],
    wide=probabilities(session, wide[None], 16000),
    narrow=probabilities(session, narrow[None], 8000),
    batch=probabilities(session, np.stack([wide, wide[::-1], wide / 8]), 16000),
)
