"""Names what is in pictures, with a classifier that `optimum-cli export onnx` has written."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxjit
from numpy.typing import NDArray
from PIL import Image, ImageOps

BATCH_SIZE = 8


def prepare(path: Path, recipe: dict[str, Any]) -> NDArray[np.float32]:
    """The middle of the picture, at the size and in the range that the model was trained on."""
    size = recipe.get("crop_size") or recipe["size"]
    side = size if isinstance(size, int) else min(size.values())
    with Image.open(path) as stored:
        picture = ImageOps.exif_transpose(stored).convert("RGB")
    square = ImageOps.fit(picture, (side, side), bleed=(1 - recipe.get("crop_pct", 1)) / 2)
    pixels = (np.asarray(square) / 255 - recipe["image_mean"]) / recipe["image_std"]
    return pixels.transpose(2, 0, 1).astype(np.float32)


def softmax(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    powers = np.exp(logits - logits.max())
    return powers / powers.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder with model.onnx and its configuration")
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--top", type=int, default=3, help="classes to show for each (default: 3)")
    arguments = parser.parse_args()

    labels = json.loads((arguments.model / "config.json").read_bytes())["id2label"]
    recipe = json.loads((arguments.model / "preprocessor_config.json").read_bytes())
    with onnxjit.ExecutionSession(arguments.model / "model.onnx") as session:
        for start in range(0, len(arguments.pictures), BATCH_SIZE):
            paths = arguments.pictures[start : start + BATCH_SIZE]
            (logits,) = session.run(np.stack([prepare(path, recipe) for path in paths]))
            for path, probabilities in zip(paths, map(softmax, logits), strict=True):
                print(path)
                for index in np.argsort(-probabilities)[: arguments.top]:
                    print(f"  {probabilities[index]:6.1%}  {labels[str(index)]}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, onnxjit.Error) as error:
        raise SystemExit(f"error: {error}") from None
