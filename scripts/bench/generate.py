"""generate.py ETUDE: times greedy decoding of GPT-2 beside Transformers, and prints the ratios."""

import subprocess
import sys
import time
from pathlib import Path

MODEL, PROMPT, TOKENS, ROUNDS = "openai-community/gpt2", "The meaning of life is", 100, 2


def decode_with_transformers(times: int) -> None:
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    prompt = transformers.AutoTokenizer.from_pretrained(MODEL)(PROMPT, return_tensors="pt")
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        model.generate(**prompt, max_new_tokens=TOKENS, min_new_tokens=TOKENS, do_sample=False)
        seconds.append(time.perf_counter() - start)
    print(min(seconds) / TOKENS)


def printed_number(command: list[str]) -> float:
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main(etude: str) -> None:
    peer = [sys.executable, __file__, "--peer"]
    script = [etude, "run", str(Path(__file__).with_suffix(".lua")), MODEL, str(TOKENS)]
    command = [etude, "generate", MODEL, PROMPT, "--temperature=0", f"--max-new-tokens={TOKENS}"]
    for what, measure, ours, theirs in (
        ("a token", printed_number, script, [*peer, "3"]),
        ("the whole process", seconds_of, command, [*peer, "1"]),
    ):
        rounds = [(measure(ours), measure(theirs)) for _ in range(ROUNDS)]
        our, their = (min(side) for side in zip(*rounds, strict=True))
        times = f"{1e3 * our:.4g} against {1e3 * their:.4g} ms"
        print(f"generate, {what}: {their / our:.2f}x Transformers ({times})")


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        decode_with_transformers(int(sys.argv[2]))
    else:
        main(sys.argv[1])
