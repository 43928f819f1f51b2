"""Reads layers and initialisers as JSON, and writes what PyTorch makes of them."""

import json
import sys
from typing import Any

import torch

QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)


def layer(case: dict[str, Any]) -> dict[str, Any]:
    module = eval(case["expression"], {"nn": torch.nn})
    start = {
        name: {"shape": list(x.shape), "mean": x.mean().item(), "std": x.std().item()}
        for name, x in module.state_dict().items()
    }
    module.load_state_dict({name: torch.tensor(x) for name, x in dict(case["weights"]).items()})
    y = module(torch.tensor(case["input"]))
    return {"start": start, "shape": list(y.shape), "output": y.flatten().tolist()}


def quantiles(case: dict[str, Any]) -> list[float]:
    draw = getattr(torch.nn.init, case["initializer"])
    drawn = draw(torch.empty(case["shape"], dtype=torch.float64), **dict(case["options"]))
    return [drawn.quantile(share).item() for share in QUANTILES]


def main() -> None:
    torch.manual_seed(1)
    request = json.load(sys.stdin)
    answer = {
        "layers": [layer(case) for case in request["layers"]],
        "shares": QUANTILES,
        "quantiles": [quantiles(case) for case in request["draws"]],
    }
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
