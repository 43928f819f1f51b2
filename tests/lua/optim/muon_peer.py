"""Reads trials as JSON, runs them with torch.optim.Muon and AdamW, and prints the final weights."""

import json
import sys
from unittest import mock

import torch


def run(options, problem):
    weights = [torch.tensor(values) for values in problem["weights"]]
    # Views, since PyTorch's Muon takes only matrices.
    flat = [weight.flatten(1) if weight.dim() > 1 else weight for weight in weights]
    own = {name: value for name, value in options.items() if name not in ("adamw_lr", "ns_dtype")}
    muon = torch.optim.Muon([x for x in flat if x.dim() > 1], **own)
    adamw = torch.optim.AdamW(
        [x for x in flat if x.dim() == 1],
        lr=options.get("adamw_lr", 1e-3),
        betas=(0.9, 0.95),
        weight_decay=muon.defaults["weight_decay"],
    )
    for step in problem["steps"]:
        for weight, gradient in zip(flat, step["gradients"], strict=True):
            weight.grad = torch.tensor(gradient).reshape(weight.shape)
        for optimizer in (muon, adamw):
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * step["multiplier"]
            optimizer.step()
    return [weight.tolist() for weight in weights]


def run_in_its_type(options, problem):
    if options["ns_dtype"] == "bfloat16":
        return run(options, problem)
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        return run(options, problem)


request = json.load(sys.stdin)
print(json.dumps([run_in_its_type(trial, request["problem"]) for trial in request["trials"]]))
