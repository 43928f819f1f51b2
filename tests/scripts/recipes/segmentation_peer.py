"""scripts/recipes/segmentation.lua at its defaults, in PyTorch, timm and torchvision alone.

Usage: segmentation_peer.py FOLDER CLASSES IGNORE_INDEX SEED

Trains on FOLDER/train, and prints the mIoU on FOLDER/val.
"""

import math
import random
import sys
from pathlib import Path

import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.transforms import functional

EPOCHS, BATCH_SIZE, WARMUP = 8, 6, 0.1
LR, HEAD_LR = 1e-3, 5e-3
CROP, DILATIONS = 128, (2, 3, 5)
WIDTH, DETAIL_WIDTH = 128, 48
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def augment(image: Image.Image, mask: Image.Image) -> tuple[Image.Image, Image.Image]:
    """No image of CamVid shrinks below the crop, so nothing needs padding."""
    factor = random.uniform(0.75, 1.5)
    size = (round(image.width * factor), round(image.height * factor))
    image, mask = image.resize(size, Image.BILINEAR), mask.resize(size, Image.NEAREST)
    box = transforms.RandomCrop.get_params(image, (CROP, CROP))
    image, mask = functional.crop(image, *box), functional.crop(mask, *box)
    if random.random() < 0.5:
        image, mask = functional.hflip(image), functional.hflip(mask)
    return transforms.ColorJitter(0.2, 0.2, 0.2)(image), mask


class Pairs(Dataset):
    def __init__(self, folder: Path, augmented: bool) -> None:
        self.folder, self.augmented = folder, augmented
        self.paths = sorted((folder / "images").iterdir())

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        path = self.paths[index]
        image = Image.open(path).convert("RGB")
        mask = Image.open(self.folder / "masks" / f"{path.stem}.png")
        if self.augmented:
            image, mask = augment(image, mask)
        pixels = functional.normalize(functional.to_tensor(image), MEAN, STD)
        return pixels, functional.pil_to_tensor(mask)[0].long()


def conv(inputs: int, outputs: int, kernel: int, dilation: int = 1, groups: int = 1) -> nn.Module:
    padding = kernel // 2 * dilation
    layer = nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def separable(inputs: int, outputs: int, dilation: int = 1) -> nn.Module:
    return nn.Sequential(conv(inputs, inputs, 3, dilation, inputs), conv(inputs, outputs, 1))


def resize_like(x: Tensor, model: Tensor) -> Tensor:
    return interpolate(x, model.shape[2:], mode="bilinear")


class Head(nn.Module):
    def __init__(self, fine: int, coarse: int, classes: int) -> None:
        super().__init__()
        self.overall = conv(coarse, WIDTH, 1)
        dilated = [separable(coarse, WIDTH, dilation) for dilation in DILATIONS]
        self.branches = nn.ModuleList([conv(coarse, WIDTH, 1), *dilated])
        self.merge = conv((1 + len(self.branches)) * WIDTH, WIDTH, 3)
        self.reduce = conv(fine, DETAIL_WIDTH, 1)
        self.refine = nn.Sequential(
            separable(WIDTH + DETAIL_WIDTH, WIDTH),
            separable(WIDTH, WIDTH),
            nn.Dropout2d(0.1),
            nn.Conv2d(WIDTH, classes, 1),
        )
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        overall = self.overall(coarse.mean((2, 3), keepdim=True))
        views = [overall.expand(-1, -1, *coarse.shape[2:])]
        views += [branch(coarse) for branch in self.branches]
        merged = self.merge(torch.cat(views, 1))
        return self.refine(torch.cat([resize_like(merged, fine), self.reduce(fine)], 1))


class DeepLab(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "hf-hub:timm/resnet50.a1_in1k",
            pretrained=True,
            features_only=True,
            out_indices=(1, 4),
            output_stride=16,
        )
        self.head = Head(*self.backbone.feature_info.channels(), classes)

    def forward(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        return resize_like(self.head(*self.backbone(images)), images)


def train(model: DeepLab, pairs: Pairs, ignore_index: int) -> None:
    loader = DataLoader(pairs, BATCH_SIZE, shuffle=True, drop_last=True)
    groups = [
        {"params": model.backbone.parameters(), "lr": LR},
        {"params": model.head.parameters(), "lr": HEAD_LR},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    steps = EPOCHS * len(loader)
    warmup = int(WARMUP * steps)

    def multiplier(step: int) -> float:
        if step < warmup:
            return step / warmup
        return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2

    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, multiplier)
    model.train()
    for _ in range(EPOCHS):
        for images, masks in loader:
            optimizer.zero_grad()
            cross_entropy(model(images), masks, ignore_index=ignore_index).backward()
            optimizer.step()
            scheduler.step()


@torch.no_grad()
def mean_iou(model: DeepLab, pairs: Pairs, classes: int, ignore_index: int) -> float:
    model.eval()
    counts = torch.zeros(classes * classes, dtype=torch.long)
    for images, masks in DataLoader(pairs):
        cells = masks * classes + model(images).argmax(1)
        counts += cells[masks != ignore_index].bincount(minlength=len(counts))
    confusion = counts.view(classes, classes)
    union = confusion.sum(0) + confusion.sum(1) - confusion.diag()
    return 100 * (confusion.diag() / union).nanmean().item()


def main() -> None:
    folder = Path(sys.argv[1])
    classes, ignore_index, seed = map(int, sys.argv[2:])
    random.seed(seed)
    torch.manual_seed(seed)
    model = DeepLab(classes).to(memory_format=torch.channels_last)
    train(model, Pairs(folder / "train", augmented=True), ignore_index)
    score = mean_iou(model, Pairs(folder / "val", augmented=False), classes, ignore_index)
    print(f"mIoU {score:.2f}")


if __name__ == "__main__":
    main()
