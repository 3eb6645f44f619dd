"""`detect_objects.py RESULTS FOLDER PICTURE...` looks for objects with DETR."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

output, folder, *pictures = sys.argv[1:]
config, preparation = (
    json.loads(Path(folder, name).read_text())
    for name in ("config.json", "preprocessor_config.json")
)
mean, deviation = preparation["image_mean"], preparation["image_std"]
session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))

found = []
for picture in pictures:
    pixels = (np.asarray(Image.open(picture)) / 255 - mean) / deviation
    feed = {"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)}
    found.append(session.run(["logits", "pred_boxes"], feed))
logits, boxes = map(np.concatenate, zip(*found, strict=True))
classes = logits.argmax(axis=-1)
objects = classes[classes < logits.shape[-1] - 1]  # The last class is "nothing".
np.savez(
    output, logits=logits, boxes=boxes, labels=[config["id2label"][str(each)] for each in objects]
)
