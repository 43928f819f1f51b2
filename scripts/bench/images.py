"""images.py FOLDER CHAIN SECONDS: what images.lua measures, with torchvision and Pillow."""

import importlib
import sys
import time

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def run_epoch(loader: DataLoader) -> None:
    for _ in loader:
        pass


def pillow_steps(chain: str) -> list:
    if chain == "eval":
        return [transforms.Resize(256), transforms.CenterCrop(224)]
    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
    if chain == "train":
        return steps
    # Only Composer's own environment has it.
    algorithms = importlib.import_module("composer.algorithms")
    name = {"RandAugment": "RandAugmentTransform", "AugMix": "AugmentAndMixTransform"}[chain]
    return [*steps, getattr(algorithms, name)()]


def main(folder: str, chain: str, seconds: float) -> None:
    torch.set_num_threads(1)
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    transform = transforms.Compose([*pillow_steps(chain), transforms.ToTensor(), normalize])
    dataset = datasets.ImageFolder(folder, transform)
    # Without workers, it is spared the cost of passing batches between processes.
    loader = DataLoader(dataset, batch_size=32, shuffle=True)

    run_epoch(loader)
    start, images = time.process_time(), 0
    while time.process_time() - start < seconds:
        run_epoch(loader)
        images += len(dataset)
    print(f"{images / (time.process_time() - start):.0f}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
