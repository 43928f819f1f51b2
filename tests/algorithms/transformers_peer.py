"""Runs Composer's methods for transformers on small inputs, and prints both as JSON.

Composer's surgeries need an old Transformers, so this calls the layers and the functions that
they put in, which need none.
"""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from composer import Event, Time, algorithms
from composer.algorithms.gated_linear_units.gated_linear_unit_layers import BERTGatedFFOutput
from composer.algorithms.gyro_dropout.gyro_dropout import GyroDropoutLayer
from composer.algorithms.low_precision_groupnorm.low_precision_groupnorm import LPGroupNorm
from composer.algorithms.low_precision_layernorm.low_precision_layernorm import LPLayerNorm
from composer.functional import set_batch_sequence_length


def alibi_attention():
    folder = Path(algorithms.__file__).parent / "alibi" / "attention_surgery_functions"
    register_alibi = runpy.run_path(str(folder / "utils.py"))["register_alibi"]
    query, key, value = torch.randn(3, 2, 12, 7, 4)
    found = {"query": query, "key": key, "value": value}
    for family, causal in (("gpt", True), ("bert", False)):
        scores = query @ key.mT / 2 + register_alibi(torch.nn.Linear(1, 1), 12, 7, causal).alibi
        if causal:
            scores = scores.masked_fill(torch.ones(7, 7).triu(1).bool(), -torch.inf)
        found[family] = scores.softmax(-1) @ value
    return found


def batches():
    mask = (torch.arange(16) < torch.tensor([[16], [3], [7], [11]])).long()
    batch = {"input_ids": torch.randint(20, (4, 16)), "attention_mask": mask}

    def cut(**options):
        return set_batch_sequence_length({k: v.clone() for k, v in batch.items()}, 7, **options)

    state = SimpleNamespace(batch=dict(batch))
    algorithms.Alibi(16).apply(Event.AFTER_DATALOADER, state, None)
    return {
        "given": batch,
        "truncated": cut(),
        "preserved": cut(preserve_end_of_sequence=True),
        "refolded": cut(truncate=False),
        "folded": state.batch,
    }


def warmup_lengths():
    method = algorithms.SeqLengthWarmup(0.7, min_seq_length=2, max_seq_length=16, step_size=3)
    method._activated = True  # skips the trial step, which needs a Transformers model
    lengths = []
    for step in range(30):
        state = SimpleNamespace(
            batch={"input_ids": torch.zeros(1, 16)},
            dataloader=[],
            max_duration=Time.from_batch(30),
            timestamp=SimpleNamespace(batch=step),
        )
        method.apply(Event.AFTER_DATALOADER, state, SimpleNamespace(log_metrics=len))
        lengths.append(state.batch["input_ids"].shape[1])
    return lengths


def gated():
    block = BERTGatedFFOutput(12, 20, 0.1, torch.nn.GELU(), 1e-12, True, True).eval()
    for parameter in block.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    x, dy = torch.randn(2, 3, 12, requires_grad=True), torch.randn(2, 3, 12)
    y = block(x, x)
    y.backward(dy)
    return {"weights": block.state_dict(), "x": x, "y": y, "dy": dy, "dx": x.grad}


def low_precision(norm, shape):
    for parameter in norm.parameters():
        torch.nn.init.uniform_(parameter, -1, 1)
    x = torch.randn(shape)
    # Composer looks only at the GPU's switch, and then takes the type of the tensor's device.
    torch.set_autocast_enabled(True)
    y = norm(x)
    torch.set_autocast_enabled(False)
    return {"weights": norm.state_dict(), "x": x, "y": y.float(), "dtype": str(y.dtype)}


def gyro():
    layer = GyroDropoutLayer(iters_per_epoch=10, max_epoch=5, p=0.2, sigma=16, tau=4)
    return torch.stack([layer(torch.ones(8, 64)) for _ in range(50)])


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    results = {
        "attention": alibi_attention(),
        "batches": batches(),
        "lengths": warmup_lengths(),
        "gated": gated(),
        "layernorm": low_precision(LPLayerNorm(8), (3, 5, 8)),
        "groupnorm": low_precision(LPGroupNorm(2, 8), (3, 8, 2, 2)),
        "gyro": gyro(),
    }
    json.dump(results, sys.stdout, default=torch.Tensor.tolist)


if __name__ == "__main__":
    main()
