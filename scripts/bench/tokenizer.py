"""The jobs of tokenizer.lua, done by the tokenizers package on one core in its fastest way.

Usage: tokenizer.py TEXT_DATA_FOLDER, once tokenizer.lua has put the files in the cache.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import ByteLevelBPETokenizer, Tokenizer

ROUNDS = 5
MODELS = {"gpt2": "openai-community/gpt2", "bert": "google-bert/bert-base-uncased"}


def measure(name: str, job: Callable[[Any], object], prepare: Callable[[], object]) -> None:
    best = float("inf")
    for _ in range(ROUNDS):
        prepared = prepare()
        start = time.process_time()
        result = job(prepared)
        best = min(best, time.process_time() - start)
        del result  # Freeing it is not timed.
    print(name, best)


def encode(texts: list[str], tokenizer: Tokenizer) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]


def train(path: Path, tokenizer: ByteLevelBPETokenizer) -> None:
    tokenizer.train(str(path), 8000, show_progress=False, special_tokens=["<|endoftext|>"])


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    folder = Path(sys.argv[1])
    with (folder / "wikitext-2/test.txt").open(encoding="utf-8") as file:
        lines = list(file)
    for name, model in MODELS.items():
        path = hf_hub_download(model, "tokenizer.json", local_files_only=True)
        load = partial(Tokenizer.from_file, path)
        measure(f"{name}-load", Tokenizer.from_file, partial(str, path))
        measure(f"{name}-whole", partial(encode, ["".join(lines)]), load)
        measure(f"{name}-lines", partial(encode, lines), load)
    measure("train", partial(train, folder / "tinyshakespeare.txt"), ByteLevelBPETokenizer)


main()
