"""What zDLC's Python example does: it learns the inputs from the signature, and prints outputs."""

import json
import sys

import numpy as np
from PyRuntime import OMExecutionSession

session = OMExecutionSession(sys.argv[1])
shapes = [np.abs(entry["dims"]) for entry in json.loads(session.input_signature())]
inputs = [(np.arange(shape.prod()) % 7 / 8).astype(np.float32).reshape(shape) for shape in shapes]
for output in session.run(inputs):
    number = {"float32": 1, "int64": 7, "bool": 9}[output.dtype.name]
    print(number, "|", *output.shape, "|", *output.astype(float).flat)
