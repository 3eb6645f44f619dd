"""`speak.py RESULTS VOICE` speaks sentences of several lengths with Piper, without its noise."""

import sys

import numpy as np
from piper import PiperVoice, SynthesisConfig

TEXT = "Hello. The ferry leaves at dawn, unless the fog is too thick. Could you call me tomorrow?"

output, voice = sys.argv[1:]
config = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
sentences = list(PiperVoice.load(voice).synthesize(TEXT, config))
np.savez(
    output,
    lengths=[len(sentence.audio_float_array) for sentence in sentences],
    audio=np.concatenate([sentence.audio_float_array for sentence in sentences]),
    rate=sentences[0].sample_rate,
)
