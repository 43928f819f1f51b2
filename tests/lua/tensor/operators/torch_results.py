"""Reads cases of the operator table as JSON, and writes PyTorch's results as a Lua table."""

import json
import math
import sys
from typing import Any

import torch


def build(given: dict[str, Any]) -> torch.Tensor:
    x = torch.tensor(given["values"], dtype=getattr(torch, given["dtype"]))
    return x.reshape(given["shape"]).requires_grad_(given["learns"])


def lua_number(value: float) -> str:
    if math.isnan(value):
        return "0/0"
    return repr(value).replace("inf", "1/0")


def lua_result(x: torch.Tensor) -> str:
    dtype = str(x.dtype).removeprefix("torch.")
    values = ",".join(map(lua_number, x.detach().double().flatten().tolist()))
    return f"{{type='{dtype}{list(x.shape)}',values={{{values}}}}}"


def run(case: dict[str, Any]) -> list[torch.Tensor]:
    inputs = [build(given) for given in case["inputs"]]
    names = dict(zip("abcde", inputs, strict=False))
    y = eval(case["expression"], {"torch": torch, "F": torch.nn.functional}, names)
    if not y.requires_grad:
        return [y]
    weights = (torch.arange(1, y.numel() + 1) * 5 % 8 - 3.5) / 4
    y.backward(weights.to(y.dtype).reshape(y.shape))
    return [y, *(torch.zeros_like(x) if x.grad is None else x.grad for x in inputs)]


def main() -> None:
    print("return {")
    for case in json.load(sys.stdin):
        print("{" + ",".join(map(lua_result, run(case))) + "},")
    print("}")


if __name__ == "__main__":
    main()
