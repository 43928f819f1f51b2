"""Times a bfloat16 step of ResNet-50 and GPT-2 beside PyTorch on the same GPU.

Both sides keep one random batch on the card and read the loss at each step. PyTorch has
channels-last images, cuDNN's autotuning, fused attention and a fused optimizer.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 12
WARM_UP_STEPS, LEAST_STEPS = 3, 3


class Plan(NamedTuple):
    device: str
    seconds: float
    sizes: dict[str, tuple[int, ...]]
    modes: tuple[str, ...]


MEASUREMENT = Plan("cuda", 3, {"resnet50": (128,), "gpt2": (16, 1024)}, ("eager", "compile"))
REHEARSAL = Plan("cpu", 0.01, {"resnet50": (2,), "gpt2": (1, 4)}, ("eager",))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norm2(x)), approximate="tanh"))


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Parameter(0.02 * torch.randn(VOCABULARY, WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(POSITIONS, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, ids: Tensor) -> Tensor:
        x = functional.embedding(ids, self.tokens) + self.positions[: ids.shape[1]]
        return functional.linear(self.blocks(x), self.tokens).flatten(0, 1)


def twin(
    name: str, sizes: tuple[int, ...]
) -> tuple[nn.Module, Tensor, Tensor, torch.optim.Optimizer]:
    if name == "gpt2":
        model = GPT()
        ids, target = torch.randint(VOCABULARY, sizes), torch.randint(VOCABULARY, sizes).flatten()
        return model, ids, target, torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
    images = torch.randn(*sizes, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    sgd = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=5e-4, fused=True)
    return model, images, torch.randint(1000, sizes), sgd


def median_ms(step: Callable[[], float], plan: Plan) -> float:
    times: list[float] = []
    while len(times) < WARM_UP_STEPS + LEAST_STEPS or sum(times[WARM_UP_STEPS:]) < plan.seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[WARM_UP_STEPS:])


def time_pytorch(name: str, mode: str, plan: Plan, parameters: int) -> float:
    with torch.device(plan.device):
        model, x, target, optimizer = twin(name, plan.sizes[name])
    if sum(weight.numel() for weight in model.parameters()) != parameters:
        raise SystemExit(f"{name} is not the same model on both sides")

    def loss_of_batch() -> Tensor:
        with torch.autocast(plan.device, torch.bfloat16, enabled=plan is MEASUREMENT):
            return functional.cross_entropy(model(x), target)

    forward = torch.compile(loss_of_batch) if mode == "compile" else loss_of_batch

    def step() -> float:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss.item()

    return median_ms(step, plan)


def time_etude(command: str, name: str, plan: Plan) -> dict:
    words = [
        command,
        "bench",
        name,
        "--device=gpu",
        "--precision=bf16",
        f"--seconds={plan.seconds}",
    ]
    for flag, size in zip(("--batch-size", "--length"), plan.sizes[name], strict=False):
        words.append(f"{flag}={size}")
    environment = {**os.environ, "ETUDE_DOUBLES": "dry=1"}
    run = json.loads(subprocess.check_output(words, env=environment))
    if plan is MEASUREMENT and not run["last_loss"] < run["first_loss"]:
        raise SystemExit(f"the loss did not fall: {run}")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("etude", help="the built command")
    parser.add_argument("--rehearse", action="store_true", help="tiny, on the doubles and the CPU")
    arguments = parser.parse_args()
    plan = REHEARSAL if arguments.rehearse else MEASUREMENT
    torch.backends.cudnn.benchmark = True

    # Compiling comes last, since it is what a time limit is likeliest to cut short.
    ours = {name: time_etude(arguments.etude, name, plan) for name in plan.sizes}
    for mode in plan.modes:
        for name, run in ours.items():
            theirs = time_pytorch(name, mode, plan, run["parameters"])
            result = (
                f"{theirs / run['step_ms']:.2f}x PyTorch {torch.__version__} {mode} "
                f"({run['step_ms']:.1f} against {theirs:.1f} ms), "
                f"in {run['gpu_submissions']} submissions a step"
            )
            shown = result if plan is MEASUREMENT else "both sides ran, and the times mean nothing"
            print(f"report: {name} on {run['input']}: {shown}", flush=True)


if __name__ == "__main__":
    main()
