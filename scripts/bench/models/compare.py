"""compare.py ETUDE PEERS MODE...: times workloads outside the main table beside PyTorch.

PEERS is the folder of torch_step.py, and the modes are its own. The sides take turns, and each is
credited with its lowest median.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ETUDE, PEERS, *MODES = sys.argv[1:]
sys.path.append(PEERS)

import torch  # noqa: E402
import torch_step  # noqa: E402
from twins import TWINS, Twin  # noqa: E402

ROUNDS, SECONDS, LEAST_STEPS = 2, 1, 3


def time_etude(workload: str) -> dict:
    script = Path(__file__).parent.parent / "step.lua"
    return json.loads(subprocess.check_output([ETUDE, "run", script, workload, str(SECONDS)]))


def new_timer(twin: Twin, mode: str) -> Callable[[], float]:
    model, x = twin.model, twin.input
    if x.dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    if twin.optimizer == "sgd":
        optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-4, fused=True)
    else:
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def loss_of(x: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(model(x), target)

    run = torch.compile(loss_of, dynamic=False) if mode == "compile" else loss_of

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = run(x, twin.target)
        loss.backward()
        optimizer.step()
        loss.item()
        return time.perf_counter() - start

    def median_milliseconds() -> float:
        times = []
        while len(times) < LEAST_STEPS or sum(times) < SECONDS:
            times.append(step())
        return 1e3 * statistics.median(times)

    step(), step()
    return median_milliseconds


def compare(workload: str) -> None:
    torch.compiler.reset()
    twin = TWINS[workload]()
    timers = {mode: new_timer(twin, mode) for mode in MODES}
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(time_etude(workload))
        theirs += [(timer(), mode) for mode, timer in timers.items()]
    parameters = sum(parameter.numel() for parameter in twin.model.parameters())
    if parameters != ours[0]["parameters"]:
        sys.exit(f"{workload}: {ours[0]['parameters']} parameters against {parameters}")
    our, (their, mode) = min(run["step_ms"] for run in ours), min(theirs)
    times = f"{our:.4g} against {their:.4g} ms"
    print(f"{workload}: {their / our:.2f}x PyTorch {mode} ({times})", flush=True)


if __name__ == "__main__":
    torch_step.keep_freed_pages()
    for name in TWINS:
        compare(name)
