"""Runs the cases of augmentations_peers_spec.lua through Pillow and Composer: JSON in, JSON out."""

import json
import sys

import numpy as np
from composer import functional
from composer.algorithms.utils import augmentation_primitives as primitives
from PIL import Image, ImageEnhance, ImageOps

np.random.seed(0)


def affine(image, *matrix):
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


OPERATIONS = {
    "autocontrast": lambda image, _: ImageOps.autocontrast(image),
    "equalize": lambda image, _: ImageOps.equalize(image),
    "posterize": ImageOps.posterize,
    "solarize": ImageOps.solarize,
    "rotate": lambda image, amount: image.rotate(amount, Image.Resampling.BILINEAR),
    "shear_x": lambda image, amount: affine(image, 1, amount, 0, 0, 1, 0),
    "shear_y": lambda image, amount: affine(image, 1, 0, 0, amount, 1, 0),
    "translate_x": lambda image, amount: affine(image, 1, 0, amount, 0, 1, 0),
    "translate_y": lambda image, amount: affine(image, 1, 0, 0, 0, 1, amount),
    "color": lambda image, amount: ImageEnhance.Color(image).enhance(amount),
    "contrast": lambda image, amount: ImageEnhance.Contrast(image).enhance(amount),
    "brightness": lambda image, amount: ImageEnhance.Brightness(image).enhance(amount),
    "sharpness": lambda image, amount: ImageEnhance.Sharpness(image).enhance(amount),
}


def to_image(levels):
    pixels = np.array(levels, dtype=np.uint8).transpose(1, 2, 0)
    return Image.fromarray(pixels[:, :, 0] if len(levels) == 1 else pixels)


def to_levels(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def operate(image, case):
    return to_levels(OPERATIONS[case["name"]](image, case.get("amount"))).tolist()


def draw(image, case, count):
    """Each pixel's mean and deviation over many draws."""
    options = case["options"]
    chosen = options["augmentation_set"]
    if isinstance(chosen, str):
        options["augmentation_set"] = primitives.augmentation_sets[chosen]
    else:
        options["augmentation_set"] = [getattr(primitives, name) for name in chosen]
    augment = getattr(functional, case["name"])
    draws = np.stack([to_levels(augment(image, **options)) for _ in range(count)])
    return {"mean": draws.mean(0).tolist(), "std": draws.std(0).tolist()}


request = json.load(sys.stdin)
images = [to_image(levels) for levels in request["images"]]
answer = {
    "fixed": [[operate(image, case) for case in request["fixed"]] for image in images],
    "random": [draw(images[0], case, request["draws"]) for case in request["random"]],
}
json.dump(answer, sys.stdout)
