"""Makes the gradients of a network of ReLUs comparable between two engines."""

from contextlib import ExitStack

import torch
from torch import nn

REACH = 0.1


@torch.no_grad()
def clear_the_kinks(model, images):
    """Moves each batch norm's bias a little, so that no input of a ReLU is within rounding of 0.

    One input that rounding tips across 0 changes every gradient before it, by up to a percent.
    """
    norms = []

    def move(_relu, inputs):
        values = inputs[0].transpose(0, 1).flatten(1).clamp(-REACH, REACH)
        ends = torch.tensor([-REACH, REACH]).expand(len(values), 2)
        values = torch.cat([values, ends], 1).sort().values
        widest = values.diff().argmax(1, keepdim=True)
        shift = (values.gather(1, widest) + values.gather(1, widest + 1))[:, 0] / 2
        norms[-1].bias -= shift
        return inputs[0] - shift[:, None, None]

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                hooks.enter_context(module.register_forward_hook(lambda m, *_: norms.append(m)))
            elif isinstance(module, nn.ReLU):
                hooks.enter_context(module.register_forward_pre_hook(move))
        model(images)
