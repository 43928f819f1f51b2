"""text_peer.py FOLDER PROMPT COUNT: continues a text with Transformers, by the likeliest tokens."""

import sys

import torch
import transformers as hf

torch.set_num_threads(1)
folder, prompt, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
model, report = hf.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
assert not any(report.values()), report
assert model.lm_head.weight is model.transformer.wte.weight
tokenizer = hf.AutoTokenizer.from_pretrained(folder)
ids = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=count)
print(tokenizer.decode(ids[0]), end="")
