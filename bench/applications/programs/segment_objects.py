"""`segment_objects.py RESULTS MODEL PICTURE...` outlines objects with a Mask R-CNN."""

import sys

import numpy as np
import onnxruntime
from PIL import Image

output, model, *pictures = sys.argv[1:]
session = onnxruntime.InferenceSession(model)

found = []
for picture in pictures:
    image = np.asarray(Image.open(picture), np.float32).transpose(2, 0, 1) / 255
    boxes, labels, scores, masks = session.run(None, {"image": image})
    assert masks.shape == (len(boxes), 1, *image.shape[1:])
    # A mask is pasted at whole pixels, so the least change of its box can move all of it.
    found.append((boxes, labels, scores, masks.max(axis=(1, 2, 3))))
boxes, labels, scores, peaks = map(np.concatenate, zip(*found, strict=True))
np.savez(output, boxes=boxes, labels=labels, scores=scores, mask_peaks=peaks)
