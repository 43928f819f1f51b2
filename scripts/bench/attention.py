"""attention.py ETUDE: times attention beside PyTorch's, on one core, and prints the ratios."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention

SECONDS, LEAST_ROUND_SECONDS = 0.3, 2e-3


class Case(NamedTuple):
    batch: int
    heads: int
    queries: int
    keys: int
    width: int
    causal: int
    dropout: float = 0


TRAINING = [
    Case(16, 4, 64, 64, 32, 1),
    Case(8, 12, 64, 64, 64, 0),
    Case(2, 12, 197, 197, 64, 0),
    Case(4, 12, 256, 256, 64, 1),
    Case(4, 12, 256, 256, 64, 1, 0.1),
    Case(1, 4, 1024, 1024, 32, 0),
    Case(1, 4, 1024, 1024, 64, 1),
]
DECODING = [Case(1, 12, 1, 128, 64, 0), Case(1, 12, 1, 1024, 64, 0)]


def time_etude(etude: str, which: str, case: Case) -> float:
    script = Path(__file__).with_suffix(".lua")
    line = [etude, "run", "--threads", "1", str(script), which, *map(str, case)]
    return float(subprocess.check_output(line))


def time_pytorch(which: str, case: Case) -> float:
    dy, *operands = (
        torch.randn(case.batch, positions, case.heads, case.width).transpose(1, 2)
        for positions in (case.queries, case.queries, case.keys, case.keys)
    )
    for operand in operands:
        operand.requires_grad_(which == "both")

    def step() -> None:
        y = scaled_dot_product_attention(*operands, None, case.dropout, bool(case.causal))
        if which == "both":
            torch.autograd.grad(y, operands, dy)

    rounds, began = [], time.process_time()
    while len(rounds) < 3 or time.process_time() - began < SECONDS:
        steps, start = 0, time.process_time()
        while time.process_time() - start < LEAST_ROUND_SECONDS:
            step()
            steps += 1
        rounds.append((time.process_time() - start) / steps)
    return min(rounds)


def main() -> None:
    torch.set_num_threads(1)
    for which, cases in (("forward", TRAINING + DECODING), ("both", TRAINING)):
        for case in cases:
            ours, theirs = time_etude(sys.argv[1], which, case), time_pytorch(which, case)
            times = f"{1e3 * ours:.3g} against {1e3 * theirs:.3g} ms"
            print(f"attention, {which}, {case}: {theirs / ours:.2f}x PyTorch ({times})")


if __name__ == "__main__":
    main()
