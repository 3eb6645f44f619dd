"""`read_text.py RESULTS` draws pages of several sizes, and reads them with RapidOCR."""

import sys
from pathlib import Path

import numpy as np
import rapidocr
from PIL import Image, ImageDraw, ImageFont

PAGES = {
    (640, 200): ["The ferry leaves at dawn", "Platform 7, 06:45"],
    (1100, 420): [
        "Invoice 2041",
        "Knead the dough for ten minutes, then let it rise",
        "Total due: 1,284.50",
        "Glaciers carved this valley",
    ],
    (333, 777): ["Exit", "Mind the gap"],
}


def draw(size: tuple[int, int], lines: list[str]) -> Image.Image:
    page = Image.new("RGB", size, "ivory")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(size=36)
    for row, line in enumerate(lines):
        pen.text((30, 30 + 80 * row), line, fill="navy", font=font)
    return page


# Without these paths it would try to download the models that it ships with.
models = Path(rapidocr.__file__).parent / "models"
reader = rapidocr.RapidOCR(
    params={
        f"{stage}.model_path": str(next(models.glob(f"*_{stage.lower()}_*.onnx")))
        for stage in ("Det", "Cls", "Rec")
    }
)
pages = [reader(draw(size, lines)) for size, lines in PAGES.items()]
np.savez(
    sys.argv[1],
    text=np.concatenate([page.txts for page in pages]),
    boxes=np.concatenate([page.boxes for page in pages]),
    scores=np.concatenate([page.scores for page in pages]),
)
