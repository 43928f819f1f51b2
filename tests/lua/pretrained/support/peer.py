"""PyTorch's side of the comparisons. Each case is a folder with inputs, logits and gradients.

peer.py tiny FOLDER PHOTO        saves small random models, and runs the exports in FOLDER/exports
peer.py published FOLDER NAME    runs one published model
"""

import json
import sys
from pathlib import Path

import timm
import torch
import transformers as hf
from kinks import clear_the_kinks
from PIL import Image
from safetensors.torch import load_file, save_file

TEXT = {"vocab_size": 50, "initializer_range": 0.2}
GPT2 = dict(TEXT, n_positions=16, n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
ENCODER = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
BERT = dict(TEXT, **ENCODER, max_position_embeddings=16)
LABELS = {"id2label": {0: "a", 1: "b", 2: "c"}}
RESNET18 = {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
AUTO = {
    "GPT2LMHeadModel": hf.AutoModelForCausalLM,
    "BertForMaskedLM": hf.AutoModelForMaskedLM,
    "BertForSequenceClassification": hf.AutoModelForSequenceClassification,
    "ViTForImageClassification": hf.AutoModelForImageClassification,
    "ResNetForImageClassification": hf.AutoModelForImageClassification,
}


def text_batch(vocabulary, with_types):
    mask = torch.ones(2, 12, dtype=torch.int64)
    mask[1, 9:] = 0
    batch = {"input": torch.randint(1, vocabulary, (2, 12)), "attention_mask": mask}
    if with_types:
        batch["token_type_ids"] = torch.randint(0, 2, (2, 12))
    return batch


def batch_for(model, side):
    config = getattr(model, "config", None)
    if hasattr(config, "vocab_size"):
        return text_batch(config.vocab_size, config.model_type == "bert")
    return {"input": torch.randn(2, 3, side, side)}


def logits_of(model, batch):
    others = {name: value for name, value in batch.items() if name != "input"}
    outputs = model(batch["input"], **others)
    return getattr(outputs, "logits", outputs)


def save_model(model, folder, **options):
    if isinstance(model, hf.PreTrainedModel):
        model.save_pretrained(folder, **options)
    else:
        timm.models.save_for_hf(model, folder, safe_serialization=True, **options)


def record(model, folder, side, moves_biases=False):
    """The gradients are saved as a model's weights, so that they are named as those are."""
    batch = batch_for(model, side)
    logits = logits_of(model.eval(), batch)
    recorded = {"logits": logits.detach()}
    if moves_biases:
        clear_the_kinks(model, batch["input"])
        biases = {name: value for name, value in model.named_parameters() if name.endswith("bias")}
        recorded |= {f"moved/{name}": value.detach() for name, value in biases.items()}
        logits = logits_of(model, batch)
    target = torch.randint(0, logits.shape[-1], logits.shape[:-1])
    if logits.dim() == 3:
        target[batch["attention_mask"] == 0] = -100
    torch.nn.functional.cross_entropy(logits.flatten(0, -2), target.flatten()).backward()
    folder.mkdir(parents=True, exist_ok=True)
    save_file({**batch, **recorded, "target": target}, folder / "run.safetensors")
    for parameter in model.parameters():
        parameter.data = parameter.grad


def tiny_case(folder, model, dtype=torch.float32, **options):
    with torch.no_grad():  # or swapping two biases, or two norms, would go unseen
        for tensor in model.state_dict().values():
            if tensor.dim() == 1 and tensor.is_floating_point():
                tensor += 0.3 * torch.rand_like(tensor)
    save_model(model.to(dtype), folder / "model", **options)
    record(model.float(), folder, 32)
    save_model(model, folder / "gradients", **options)


def save_tiny_models(folder):
    untied = dict(GPT2, tie_word_embeddings=False, activation_function="relu2", n_inner=20)
    vit = hf.ViTConfig(**ENCODER, **LABELS, image_size=32, patch_size=8, initializer_range=0.2)
    arguments = {"img_size": 32, "patch_size": 8, "embed_dim": 16, "depth": 2, "num_heads": 2}
    tiny_case(folder / "gpt2", hf.GPT2LMHeadModel(hf.GPT2Config(**GPT2)))
    tiny_case(
        folder / "gpt2_untied_sharded",
        hf.GPT2LMHeadModel(hf.GPT2Config(**untied)),
        torch.bfloat16,
        max_shard_size=4000,
    )
    tiny_case(folder / "bert_masked", hf.BertForMaskedLM(hf.BertConfig(**BERT)), torch.float16)
    classifier = hf.BertForSequenceClassification(hf.BertConfig(**BERT, **LABELS))
    tiny_case(folder / "bert_classify", classifier)
    tiny_case(folder / "vit", hf.ViTForImageClassification(vit))
    resnet = hf.ResNetForImageClassification(hf.ResNetConfig(**RESNET18, **LABELS))
    tiny_case(folder / "resnet", resnet)
    tiny_case(folder / "timm_resnet", timm.create_model("resnet18", num_classes=3))
    timm_vit = timm.create_model("vit_tiny_patch16_224", num_classes=3, **arguments)
    tiny_case(folder / "timm_vit", timm_vit, model_args=arguments)


def run_export(folder, photo):
    path = folder / "model"
    architecture = hf.AutoConfig.from_pretrained(path).architectures[0]
    model, report = AUTO[architecture].from_pretrained(path, output_loading_info=True)
    assert not any(report.values()), report
    results = {"logits": logits_of(model, load_file(folder / "batch.safetensors")).detach()}
    if (path / "preprocessor_config.json").exists():
        processor = hf.AutoImageProcessor.from_pretrained(path)
        results["pixels"] = processor(Image.open(photo), return_tensors="pt").pixel_values
    if (path / "tokenizer.json").exists():
        results["ids"] = torch.tensor(hf.AutoTokenizer.from_pretrained(path)("Hi you").input_ids)
    save_file({k: v.contiguous() for k, v in results.items()}, folder / "run.safetensors")
    (folder / "labels.json").write_text(json.dumps(list(model.config.id2label.values())))


def run_published(folder, name):
    if name.startswith("timm/"):
        model = timm.create_model("hf-hub:" + name, pretrained=True)
    else:
        model = AUTO[hf.AutoConfig.from_pretrained(name).architectures[0]].from_pretrained(name)
    record(model, folder, 224, moves_biases=isinstance(model, timm.models.ResNet))
    save_model(model, folder / "gradients")


torch.manual_seed(0)
torch.set_num_threads(1)
task, root, argument = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
if task == "published":
    run_published(root, argument)
else:
    save_tiny_models(root)
    for export in sorted((root / "exports").iterdir()):
        run_export(export, argument)
