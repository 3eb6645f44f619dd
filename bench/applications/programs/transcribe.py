"""`transcribe.py RESULTS FOLDER SPEECH` has Whisper write down what `speak.py` said."""

import sys

import numpy as np
from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
from transformers import AutoProcessor

RATE = 16000

output, folder, speech_file = sys.argv[1:]
speech = np.load(speech_file)
times = np.arange(0, len(speech["audio"]), speech["rate"] / RATE)
audio = np.interp(times, np.arange(len(speech["audio"])), speech["audio"])

processor = AutoProcessor.from_pretrained(folder)
model = ORTModelForSpeechSeq2Seq.from_pretrained(folder)
features = processor(audio, sampling_rate=RATE, return_tensors="pt").input_features
generated = model.generate(
    features, language="en", max_new_tokens=60, return_dict_in_generate=True, output_logits=True
)
np.savez(
    output,
    text=processor.batch_decode(generated.sequences, skip_special_tokens=True),
    logits=np.stack(generated.logits),
)
