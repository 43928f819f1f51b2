"""PyTorch's twins of the workloads in workloads.lua. The shared peers must be on the path."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import timm
import torch
import torch_step
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn.functional import leaky_relu


class Twin(NamedTuple):
    model: nn.Module
    input: Tensor
    target: Tensor
    optimizer: str


class DownBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.first = torch_step.conv_bn(inputs, width, 3, stride)
        self.second = torch_step.conv_bn(width, width)
        self.shortcut = torch_step.conv_bn(inputs, width, 3, stride)

    def forward(self, x: Tensor) -> Tensor:
        branch = self.second(leaky_relu(self.first(x), inplace=True))
        return leaky_relu(branch + self.shortcut(x), inplace=True)


class UpBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.upsample = nn.ConvTranspose2d(inputs, width, 2, 2)
        self.first = torch_step.conv_bn(2 * width, width)
        self.second = torch_step.conv_bn(width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = leaky_relu(self.first(torch.cat([self.upsample(x), skip], 1)), inplace=True)
        return leaky_relu(self.second(x), inplace=True)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256, 512, 512]
        halving = [DownBlock(inputs, width, 2) for inputs, width in pairwise(widths)]
        self.encoder = nn.ModuleList([DownBlock(4, widths[0], 1), *halving])
        self.decoder = nn.ModuleList(UpBlock(*pair) for pair in pairwise(reversed(widths)))
        self.classifier = nn.Conv2d(widths[0], 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.encoder:
            x = block(x)
            skips.append(x)
        for block, skip in zip(self.decoder, reversed(skips[:-1]), strict=True):
            x = block(x, skip)
        return self.classifier(x)


class PaddedBert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(num_hidden_layers=4)
        self.bert = transformers.BertForSequenceClassification(config)
        self.mask = (torch.arange(128) < 128 - 12 * torch.arange(8)[:, None]).long()

    def forward(self, ids: Tensor) -> Tensor:
        return self.bert(ids, attention_mask=self.mask).logits


def on_photos(model: nn.Module, count: int, side: int, optimizer: str = "sgd") -> Twin:
    return Twin(model, torch.randn(count, 3, side, side), torch.randint(1000, (count,)), optimizer)


def on_bytes(count: int, length: int) -> Twin:
    model = torch_step.WORKLOADS["gpt-small"][0]()
    ids = torch.randint(256, (count, length))
    return Twin(model, ids, torch.randint(256, (count * length,)), "adamw")


TWINS: dict[str, Callable[[], Twin]] = {
    "resnet18-160": lambda: on_photos(torchvision.models.resnet18(), 16, 160),
    "resnet18-batch7": lambda: on_photos(torchvision.models.resnet18(), 7, 150),
    "resnet18-batch1": lambda: on_photos(torchvision.models.resnet18(), 1, 224),
    "efficientnet": lambda: on_photos(timm.create_model("efficientnet_b0", drop_rate=0.2), 8, 224),
    "vit": lambda: on_photos(timm.create_model("vit_small_patch16_224"), 4, 224, "adamw"),
    "unet": lambda: Twin(
        UNet(), torch.randn(3, 4, 128, 128), torch.randint(4, (3, 128, 128)), "sgd"
    ),
    "bert-padded": lambda: Twin(
        PaddedBert(), torch.randint(30522, (8, 128)), torch.randint(2, (8,)), "adamw"
    ),
    "gpt-small-5x201": lambda: on_bytes(5, 201),
}
