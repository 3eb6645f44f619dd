"""Real pictures for classifiers with trained weights: the two that scikit-learn ships."""

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from bench.zoo.inputs import Feed

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def photographs(size: int) -> Feed:
    """A temple and a flower, cropped and normalised as for ImageNet."""
    pictures = map(Image.fromarray, load_sample_images().images)
    pixels = np.array([ImageOps.fit(picture, (size, size)) for picture in pictures]) / 255
    pixels = (pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return {"pixels": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}
