"""torchvision's Mask R-CNN, whose graph has loops, branches and sizes that depend on data."""

import torch
from sklearn.datasets import load_sample_images
from torch import Tensor, nn
from torchvision.models.detection import maskrcnn_resnet50_fpn

from bench.zoo.pytorch import weights
from bench.zoo.pytorch.export import Export

OUTPUTS = ("boxes", "labels", "scores", "masks")
# With steps any larger, most boxes would be clipped to the whole image.
BOX_STEP = 0.1


class OneImage(nn.Module):
    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        (found,) = self.detector([image])
        return tuple(found[name] for name in OUTPUTS)


@torch.no_grad()
def mask_rcnn() -> Export:
    """At a size that takes a CPU about a second."""
    model = maskrcnn_resnet50_fpn(
        weights=None,
        weights_backbone=None,
        min_size=320,
        max_size=512,
        rpn_post_nms_top_n_test=200,
        box_detections_per_img=20,
    )
    weights.randomise(model)
    for layer in (model.rpn.head.bbox_pred, model.roi_heads.box_predictor.bbox_pred):
        layer.weight *= BOX_STEP
    photographs = [
        torch.tensor(image).permute(2, 0, 1) / 255 for image in load_sample_images().images
    ]
    batch, _ = model.eval().transform(photographs)
    weights.calibrate(model.backbone, batch.tensors)

    outputs = {name: {0: "objects"} for name in OUTPUTS}
    outputs["masks"] |= {2: "height", 3: "width"}
    example = {"image": photographs[0].contiguous().numpy()}
    return Export(OneImage(model), example, {"image": {1: "height", 2: "width"}}, outputs)
