"""pillow.py JOBS OUT: saves what Pillow and torchvision make of each job's file, as [C, H, W]."""

import json
import sys

import numpy as np
from PIL import Image, ImageOps
from safetensors.numpy import save_file
from torchvision import transforms
from torchvision.transforms import functional


def apply(image, step):
    name = step.pop("name")
    if "interpolation" in step:
        step["interpolation"] = transforms.InterpolationMode(step["interpolation"])
    if name == "ColorJitter":
        ((what, (amount, _)),) = step.items()
        return getattr(functional, "adjust_" + what)(image, amount)
    if "fill" in step:
        step["fill"] = tuple(step["fill"])
    return getattr(transforms, name)(**step)(image)


def run(job):
    image = ImageOps.exif_transpose(Image.open(job["path"]))
    if not job.get("mask"):
        if image.mode == "I;16":  # convert() would clip it to white; 16-bit colour is shifted so
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGB")
    if job.get("channels") == 1:
        image = image.convert("L")
    for step in job.get("steps", []):
        image = apply(image, step)
    levels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    return np.ascontiguousarray(levels, dtype=np.int32 if job.get("mask") else np.uint8)


with open(sys.argv[1]) as file:
    save_file({f"job{i}": run(job) for i, job in enumerate(json.load(file), 1)}, sys.argv[2])
