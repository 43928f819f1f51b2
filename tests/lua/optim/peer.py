"""Reads trials as JSON, runs them with PyTorch or Composer, and prints the final weights."""

import json
import sys

import torch


def optimizer_class(name):
    if not name.startswith("Decoupled"):
        return getattr(torch.optim, name)
    import composer.optim

    return getattr(composer.optim, name)


def run(trial, problem):
    weights = [torch.tensor(values, requires_grad=True) for values in problem["weights"]]
    options = dict(trial["options"])
    if "betas" in options:
        options["betas"] = tuple(options["betas"])
    optimizer = optimizer_class(trial["name"])(weights, **options)
    initial_lr = optimizer.param_groups[0]["lr"]

    for step in problem["steps"]:
        for weight, gradient in zip(weights, step["gradients"], strict=True):
            weight.grad = torch.tensor(gradient)
        if "clipping" in trial:
            from composer.algorithms.gradient_clipping import apply_gradient_clipping

            model = torch.nn.Module()
            model.parameters = lambda: iter(weights)
            apply_gradient_clipping(model, **trial["clipping"], fsdp_enabled=False)
        optimizer.param_groups[0]["lr"] = initial_lr * step["multiplier"]
        optimizer.step()
    return [weight.tolist() for weight in weights]


request = json.load(sys.stdin)
print(json.dumps([run(trial, request["problem"]) for trial in request["trials"]]))
