"""Two one-thread ranks against one, and against PyTorch's DistributedDataParallel on Gloo.

ranks.py ETUDE PEERS
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as multiprocessing
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

RANKS, ROUNDS, SECONDS, WARM_UP_STEPS, LEAST_STEPS = 2, 5, 2, 2, 3
RECIPE = str(Path(__file__).with_suffix(".lua"))


def torch_rank(rank: int, peers: str, workload: str, folder: str) -> None:
    """The peers' `tuned` step, on this rank's share of the batch."""
    sys.path.insert(0, peers)
    import torch_step

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=RANKS)
    torch.set_num_threads(1)
    torch_step.keep_freed_pages()
    build, (rows, *sample), classes, optimizer_name = torch_step.WORKLOADS[workload]
    model, shape = build(), (rows // RANKS, *sample)
    if isinstance(model, torch_step.GPT):
        x, y = torch.randint(classes, shape), torch.randint(classes, shape).flatten()
    else:
        model = model.to(memory_format=torch.channels_last)
        x = torch.randn(shape).contiguous(memory_format=torch.channels_last)
        y = torch.randint(classes, shape[:1])
    model = DistributedDataParallel(model, gradient_as_bucket_view=True, forward_sync_buffers=False)
    if optimizer_name == "sgd":
        optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-4, fused=True)
    else:
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    times: list[float] = []
    goes_on = torch.ones(1)
    while goes_on.item():
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        loss.item()
        times.append(time.perf_counter() - start)
        timed = times[WARM_UP_STEPS:]
        goes_on[0] = len(timed) < LEAST_STEPS or sum(timed) < SECONDS
        dist.broadcast(goes_on, 0)
    if rank == 0:
        Path(folder, "step").write_text(str(1e3 * statistics.median(times[WARM_UP_STEPS:])))
    dist.barrier()
    os._exit(0)  # an orderly exit can abort, as Gloo's threads are torn down


def torch_step_ms(peers: str, workload: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(torch_rank, (peers, workload, folder), RANKS)
        return float(Path(folder, "step").read_text())


def etude_step(etude: str, ranks: int, *arguments: str) -> dict[str, float]:
    words = [etude, "run", "-n", str(ranks), "--threads", "1", RECIPE, *arguments]
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def compare(etude: str, peers: str, workload: str) -> None:
    rounds = []
    for _ in range(ROUNDS):
        alone = etude_step(etude, 1, workload, str(SECONDS))
        together = etude_step(etude, RANKS, workload, str(SECONDS))
        rounds.append((alone["step_ms"], together["step_ms"], torch_step_ms(peers, workload)))
    # Noise only ever slows a run, so each side is credited with its best.
    one, two, theirs = map(min, zip(*rounds, strict=True))
    scaling = sorted(times[0] / times[1] for times in rounds)
    print(
        f"{workload}: {one:.0f} ms on one rank and {two:.0f} on two, {one / two:.2f}x "
        f"(single rounds from {scaling[0]:.2f} to {scaling[-1]:.2f}); "
        f"DistributedDataParallel takes {theirs:.0f}, {theirs / two:.2f}x; "
        f"{together['all_reduce']} bytes reduced",
        flush=True,
    )


def main() -> None:
    etude, peers = sys.argv[1:]
    for workload in ("resnet56", "gpt-small"):
        compare(etude, peers, workload)
    for strategy in ("NO_SHARD", "SHARD_GRAD_OP", "FULL_SHARD"):
        print(f"gpt2 on 4 ranks, {strategy}: {etude_step(etude, 4, 'gpt2', '0', strategy)}")


if __name__ == "__main__":
    main()
