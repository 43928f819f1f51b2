"""Usage: read.py REMOTE CACHE. As read.lua, with mosaicml-streaming's best number of workers."""

import logging
import os
import sys
import time
import warnings
from typing import Any

import numpy as np
from streaming import StreamingDataset
from torch.utils.data import DataLoader

BATCH_SIZE = 256


class Images(StreamingDataset):
    scales = False

    def get_item(self, sample_id: int, retry: int = 7) -> dict[str, Any]:
        sample = super().get_item(sample_id, retry)
        if self.scales:
            sample["image"] = sample["image"].astype(np.float32) / 255
        return sample


def measure(dataset: Images, workers: int) -> float:
    start = time.perf_counter()
    loader = DataLoader(dataset, batch_size=BATCH_SIZE, num_workers=workers)
    labels = sum(batch["label"].sum().item() for batch in loader)
    assert labels == 4.5 * dataset.num_samples
    return dataset.num_samples / (time.perf_counter() - start)


def main(remote: str, cache: str) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    best: dict[str, float] = {}
    for workers in (0, len(os.sched_getaffinity(0))):
        dataset = Images(
            remote=remote,
            local=f"{cache}-{workers}",
            batch_size=BATCH_SIZE,
            shuffle=True,
            validate_hash="xxh64",
        )
        for name in ("server", "cache", "map"):
            dataset.scales = name == "map"
            best[name] = max(best.get(name, 0), measure(dataset, workers))
    for name, rate in best.items():
        print(name, rate)


if __name__ == "__main__":
    main(*sys.argv[1:])
