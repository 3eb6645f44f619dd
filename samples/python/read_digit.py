"""Reads a handwritten digit: python read_digit.py samples/digits/digits.onnx"""

import sys

import numpy as np
import onnxjit

PICTURE = (
    "  ##### ",
    "     ## ",
    "     #  ",
    "  ##### ",
    "    #   ",
    "   ##   ",
    "   #    ",
    "   #    ",
)

pixels = np.array([[mark == "#" for mark in row] for row in PICTURE], np.float32)

with onnxjit.ExecutionSession(sys.argv[1] if sys.argv[1:] else "digits.onnx") as session:
    (probabilities,) = session.run({"pixels": pixels.reshape(1, 1, 8, 8)})

for digit, probability in enumerate(probabilities[0]):
    print(f"{digit}: {probability:.8e}")
