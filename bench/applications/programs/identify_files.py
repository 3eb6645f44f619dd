"""`identify_files.py RESULTS FILE...` tells the files' types with Magika, together and singly."""

import sys
from pathlib import Path

import numpy as np
from magika import Magika

output, *files = sys.argv[1:]
magika = Magika()
results = magika.identify_paths(files)
results += [magika.identify_bytes(Path(file).read_bytes()) for file in files]
np.savez(
    output,
    labels=[str(result.output.label) for result in results],
    scores=[result.score for result in results],
)
