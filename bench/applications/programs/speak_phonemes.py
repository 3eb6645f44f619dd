"""`speak_phonemes.py RESULTS MODEL TOKENIZER VOICE PHONEMES...` speaks sentences with Kokoro."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

output, model, tokenizer, voice, *sentences = sys.argv[1:]
vocabulary = json.loads(Path(tokenizer).read_text())["model"]["vocab"]
styles = np.fromfile(voice, np.float32).reshape(-1, 1, 256)
session = onnxruntime.InferenceSession(model)


def speak(phonemes: str) -> np.ndarray:
    tokens = np.array([[0, *(vocabulary[phoneme] for phoneme in phonemes), 0]])
    feed = {"input_ids": tokens, "style": styles[len(phonemes)], "speed": np.ones(1, np.float32)}
    return np.asarray(session.run(None, feed)[0][0])


waveforms = [speak(sentence) for sentence in sentences]
np.savez(output, lengths=[*map(len, waveforms)], audio=np.concatenate(waveforms))
