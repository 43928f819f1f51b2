"""Applies Composer's surgeries to small models, and prints what they compute as a Lua table."""

import re
import warnings

import composer.functional as cf
import torch
from torch import nn
from torchvision.models.resnet import Bottleneck

RENAMINGS = {
    r"\.parametrizations\.weight\.original": ".weight",
    r"\.se\.pool_and_mlp\.2\.weight": ".squeeze_weight",
    r"\.se\.pool_and_mlp\.4\.weight": ".excite_weight",
    r"\.module0\.weight": ".down_weight",
    r"\.module1\.weight": ".up_weight",
    r"(\.conv|\.batchnorm|\.module1)+\.": ".",
}


def convolutions():
    return nn.Sequential(
        nn.Conv2d(4, 8, 3, stride=2, padding=1),
        nn.BatchNorm2d(8),
        nn.MaxPool2d(3, stride=2, padding=1),
        nn.Conv2d(8, 10, 3, stride=(2, 1), padding=2, dilation=2),
        nn.Flatten(),
        nn.Linear(60, 12),
        nn.BatchNorm1d(12),
    )


def bottlenecks():
    downsample = nn.Sequential(nn.Conv2d(4, 8, 1, stride=2, bias=False), nn.BatchNorm2d(8))
    return nn.Sequential(Bottleneck(4, 2, 2, downsample), Bottleneck(8, 2), Bottleneck(8, 2))


def stochastic(training, **options):
    options["target_layer_name"] = "ResNetBottleneck"
    return bottlenecks, training, [("apply_stochastic_depth", options)]


BLUR = ("apply_blurpool", {"min_channels": 8})
GHOST = ("apply_ghost_batchnorm", {"ghost_batch_size": 4})
EXCITE = ("apply_squeeze_excite", {"min_channels": 8, "latent_channels": 0.35})
STANDARDIZE = ("apply_weight_standardization", {"n_last_layers_ignore": 1})
FACTORIZE = ("apply_factorization", {"min_channels": 8, "min_features": 8, "latent_features": 5})

CASES = {
    "BlurPool": (convolutions, True, [BLUR]),
    "BlurPool, last": (
        convolutions,
        True,
        [("apply_blurpool", {"min_channels": 4, "blur_first": False})],
    ),
    "Factorize": (convolutions, True, [FACTORIZE]),
    "GhostBatchNorm": (convolutions, True, [GHOST]),
    "SqueezeExcite": (convolutions, True, [EXCITE]),
    "WeightStandardization": (convolutions, True, [STANDARDIZE]),
    "four together": (convolutions, True, [BLUR, EXCITE, GHOST, STANDARDIZE]),
    "StochasticDepth, evaluated": stochastic(False, drop_rate=0.6),
    "StochasticDepth by sample, evaluated": stochastic(False, stochastic_method="sample"),
    "StochasticDepth, dropped": stochastic(True, drop_rate=1.0, drop_distribution="uniform"),
}


def renamed(tensors):
    ours = {}
    for name, tensor in tensors:
        for pattern, replacement in RENAMINGS.items():
            name = re.sub(pattern, replacement, name)
        if tensor is not None and not name.endswith(("blur_filter", "filt2d")):
            ours[name] = tensor.tolist()
    return ours


def lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{key!r}]={lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "{" + ",".join(map(lua, value)) + "}"
    return str(value).lower() if isinstance(value, bool) else repr(value)


def run(make, training, surgeries):
    model = make()
    for name, options in surgeries:
        getattr(cf, name)(model, **options)
    weights = renamed(model.state_dict().items())
    x = torch.randn(10, 4, 11, 11)
    output = model.train(training)(x)
    direction = torch.randn_like(output)
    output.backward(direction)
    return {
        "model": make.__name__,
        "training": training,
        "surgeries": surgeries,
        "weights": weights,
        "input": x.tolist(),
        "direction": direction.tolist(),
        "output": output.tolist(),
        "gradients": renamed((name, weight.grad) for name, weight in model.named_parameters()),
        "weights_after": renamed(model.state_dict().items()),
    }


warnings.simplefilter("ignore")
torch.set_num_threads(1)
torch.manual_seed(0)
print("return", lua({name: run(*case) for name, case in CASES.items()}))
