"""Runs the cases of batch_methods_peers_spec.lua through Composer: JSON in, JSON out."""

import json
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from composer import functional
from composer.algorithms import ProgressiveResizing

torch.set_num_threads(1)
np.random.seed(0)
torch.manual_seed(0)


def mixup(x, y, mixing, indices):
    return functional.mixup_batch(x, y, mixing=mixing, indices=torch.tensor(indices))


def cutmix(x, y, bbox, indices):
    return functional.cutmix_batch(x, y, bbox=bbox, indices=torch.tensor(indices))[:3]


def cutout(x, _, length, centre):
    with mock.patch("numpy.random.randint", side_effect=centre):
        return [functional.cutout_batch(x, length=length)]


def colout(x, y, p_row, p_col, orders):
    with mock.patch("torch.randperm", side_effect=[torch.tensor(order) for order in orders]):
        return functional.colout_batch((x, y), p_row=p_row, p_col=p_col)


def resize(x, y, scale_factor, mode, corner=()):
    with mock.patch("torch.randint", side_effect=corner):
        return functional.resize_batch(x, y, scale_factor, mode=mode, resize_targets=True)


def resized_shapes(x, y, options, times):
    shapes = []
    for elapsed in times:
        batch = [x, y]
        state = SimpleNamespace(
            batch_get_item=lambda key, batch=batch: batch[key],
            batch_set_item=batch.__setitem__,
            get_elapsed_duration=lambda elapsed=elapsed: SimpleNamespace(value=elapsed),
        )
        ProgressiveResizing(**options).apply(None, state)
        shapes.append(list(batch[0].shape))
    return [shapes]


def selected_shares(x, y, keep, draws):
    def loss(outputs, target, reduction):
        return torch.nn.functional.cross_entropy(outputs, target, reduction=reduction)

    counts = torch.zeros(len(y))
    for _ in range(draws):
        counts[functional.select_using_loss(x, y, lambda x: x, loss, keep)[1]] += 1
    return [counts / draws]


def is_due(_x, _y, moments, interrupt):
    due = functional.should_selective_backprop
    return [[int(due(elapsed, batch, interrupt=interrupt)) for elapsed, batch in moments]]


def run(case):
    x, y = torch.tensor(case["x"], dtype=torch.float32), torch.tensor(case["y"])
    results = globals()[case["name"]](x, y, **case["options"])
    return [result.tolist() if torch.is_tensor(result) else result for result in results]


json.dump([run(case) for case in json.load(sys.stdin)], sys.stdout)
