"""`translate.py RESULTS FOLDER` translates with T5: greedily, then a batch with a beam search."""

import sys

import numpy as np
from optimum.onnxruntime import ORTModelForSeq2SeqLM
from transformers import AutoTokenizer

REQUESTS = [
    (["The house is wonderful."], 1),
    (["Could you move our meeting to Thursday afternoon?", "Thank you."], 3),
]

output, folder = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(folder)
model = ORTModelForSeq2SeqLM.from_pretrained(folder)
texts, logits = [], []
for sentences, beams in REQUESTS:
    prompts = [f"translate English to German: {sentence}" for sentence in sentences]
    generated = model.generate(
        **tokenizer(prompts, padding=True, return_tensors="pt"),
        num_beams=beams,
        max_new_tokens=30,
        return_dict_in_generate=True,
        output_logits=True,
    )
    texts += tokenizer.batch_decode(generated.sequences, skip_special_tokens=True)
    logits += generated.logits
np.savez(output, text=texts, logits=np.concatenate(logits))
