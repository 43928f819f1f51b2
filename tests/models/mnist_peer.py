"""Trains the quickstart's network in PyTorch, on the first batches of Fashion-MNIST.

Usage: mnist_peer.py FOLDER STEPS BATCH_SIZE

It computes in float64, since its own float32 run drifts from that by up to 2% in twenty steps.
Prints JSON: the weights before and after, flattened, and the loss of each step.
"""

import gzip
import json
import sys
from collections import OrderedDict

import torch
from torch import nn


def read(path, header_bytes, count):
    with gzip.open(path) as file:
        file.read(header_bytes)
        return torch.frombuffer(bytearray(file.read(count)), dtype=torch.uint8)


def weights_of(network):
    return {name: value.flatten().tolist() for name, value in network.state_dict().items()}


def main():
    folder, steps, batch_size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    samples = steps * batch_size
    pixels = read(f"{folder}/train-images-idx3-ubyte.gz", 16, samples * 28 * 28)
    images = pixels.view(-1, 1, 28, 28).double() / 255
    labels = read(f"{folder}/train-labels-idx1-ubyte.gz", 8, samples).long()

    torch.set_num_threads(1)
    torch.manual_seed(0)
    layers = OrderedDict(
        conv1=nn.Conv2d(1, 16, 3),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(16, 32, 3),
        bn=nn.BatchNorm2d(32),
        relu2=nn.ReLU(),
        pool=nn.AdaptiveAvgPool2d(4),
        flatten=nn.Flatten(),
        fc1=nn.Linear(512, 32),
        relu3=nn.ReLU(),
        fc2=nn.Linear(32, 10),
    )
    network = nn.Sequential(layers).double()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)

    before, losses = weights_of(network), []
    for x, target in zip(images.split(batch_size), labels.split(batch_size), strict=True):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(x), target, label_smoothing=0.1)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    json.dump({"before": before, "after": weights_of(network), "losses": losses}, sys.stdout)


if __name__ == "__main__":
    main()
