"""Models of the Hugging Face hub, as optimum exports them: a folder with their configuration."""

import sys
import tempfile
from pathlib import Path

from bench.zoo.environments import OPTIMUM
from bench.zoo.folders import MODELS

TASKS = {
    "distilbert/distilgpt2": "text-generation-with-past",
    "facebook/detr-resnet-50": "object-detection",
    "facebook/dinov2-small": "feature-extraction",
    "google-bert/bert-base-uncased": "fill-mask",
    "google-t5/t5-small": "text2text-generation-with-past",
    "microsoft/resnet-50": "image-classification",
    "openai/whisper-tiny": "automatic-speech-recognition-with-past",
}


def exported(repository: str) -> Path:
    """Makes the folder if it is missing, which may take minutes."""
    folder = MODELS / repository.replace("/", "--")
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        MODELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=MODELS) as scratch:
            draft = Path(scratch) / folder.name
            OPTIMUM.run_module("bench.zoo.hub", repository, draft)
            draft.replace(folder)
    return folder


if __name__ == "__main__":
    from optimum.exporters.onnx import main_export

    # What `optimum-cli export onnx` does, less its comparison of the result with PyTorch's.
    main_export(sys.argv[1], sys.argv[2], TASKS[sys.argv[1]], do_validation=False)
