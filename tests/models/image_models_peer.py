"""Runs torchvision's and timm's models, with random weights, forward and backward in float64.

Usage: image_models_peer.py FOLDER

Writes NAME.safetensors for each: weights/*, gradients/*, input, target and logits.
"""

import sys

import timm
import torch
from kinks import clear_the_kinks
from safetensors.torch import save_file
from timm.models import VisionTransformer
from torch import nn
from torchvision.models import resnet18, resnet50

CLASSES = 10


def efficientnet():
    """Composer's first block ends in an activation, where timm's has none."""
    model = timm.create_model("efficientnet_b0", num_classes=CLASSES)
    model.blocks[0][0].bn2.act = nn.SiLU()
    return model


def record(model, side, path):
    images = torch.randn(4, 3, side, side)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("bn3.weight"):
                parameter.mul_(0.2)  # or else rounding grows from block to block
            if parameter.dim() == 1 or name == "cls_token":
                parameter.add_(0.05 * torch.randn_like(parameter))
        clear_the_kinks(model, images)
    tensors = {f"weights/{name}": value.clone() for name, value in model.state_dict().items()}
    tensors["input"], tensors["target"] = images, torch.arange(4)

    logits = model.double()(tensors["input"].double())
    nn.functional.cross_entropy(logits, tensors["target"]).backward()
    tensors["logits"] = logits.detach().float()
    for name, parameter in model.named_parameters():
        tensors[f"gradients/{name}"] = parameter.grad.float().contiguous()
    save_file(tensors, path)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dilated = resnet50(num_classes=CLASSES, replace_stride_with_dilation=[False, True, True])
    vit = VisionTransformer(48, 8, num_classes=CLASSES, embed_dim=96, depth=3, num_heads=3)
    models = {
        "resnet18": (resnet18(num_classes=CLASSES), 64),
        "resnet50": (dilated, 24),
        "efficientnet": (efficientnet(), 64),
        "vit": (vit, 48),
    }
    for name, (model, side) in models.items():
        record(model, side, f"{sys.argv[1]}/{name}.safetensors")


if __name__ == "__main__":
    main()
