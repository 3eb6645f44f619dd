"""Makes the folder that the example names."""

import os
import sys

sys.path.append(os.environ["CHECKOUT"])
from bench.zoo.built import built

os.symlink(built("HuggingFaceTB/SmolLM2-135M-Instruct", "fp32"), "smollm2")
# EXAMPLE
