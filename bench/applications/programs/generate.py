"""`generate.py RESULTS FOLDER` continues prompts with GPT-2: a batch, and one with I/O binding."""

import sys

import numpy as np
from optimum.onnxruntime import ORTModelForCausalLM
from transformers import AutoTokenizer

REQUESTS = [
    (["The ferry leaves at dawn, and"], False),
    (["A compiler turns a program written for people into", "Bees"], False),
    (["The telescope found"], True),
]

output, folder = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
tokenizer.pad_token = tokenizer.eos_token
model = ORTModelForCausalLM.from_pretrained(folder)
texts, logits = [], []
for prompts, binds in REQUESTS:
    model.use_io_binding = binds
    generated = model.generate(
        **tokenizer(prompts, padding=True, return_tensors="pt"),
        max_new_tokens=12,
        pad_token_id=tokenizer.pad_token_id,
        return_dict_in_generate=True,
        output_logits=True,
    )
    texts += tokenizer.batch_decode(generated.sequences, skip_special_tokens=True)
    logits += generated.logits
np.savez(output, text=texts, logits=np.concatenate(logits))
