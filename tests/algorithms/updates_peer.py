"""Reads trials as JSON, trains each with Composer, and prints the weights to evaluate."""

import json
import sys
import warnings

import composer.algorithms
import torch
from torch import nn


class Regressor(composer.models.ComposerModel):
    def __init__(self, has_norm, weights):
        super().__init__()
        middle = nn.BatchNorm1d(4) if has_norm else nn.Identity()
        first = nn.Linear(3, 4, bias=False)
        self.module = nn.Sequential(first, middle, nn.Tanh(), nn.Linear(4, 4), nn.Linear(4, 1))
        self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})

    def forward(self, batch):
        return self.module(batch[0])

    def loss(self, outputs, batch):
        return nn.functional.mse_loss(outputs, batch[1])


def run(trial, samples):
    methods = [
        getattr(composer.algorithms, name)(**(given or {})) for name, given in trial["methods"]
    ]
    model = Regressor(trial["has_norm"], trial["weights"])
    trainer = composer.Trainer(
        model=model,
        algorithms=methods,
        train_dataloader=torch.utils.data.DataLoader(samples, batch_size=4),
        optimizers=torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.5, weight_decay=0.01),
        max_duration=trial.get("duration", "6ep"),
        progress_bar=False,
        device="cpu",
    )
    trainer.fit()
    model = trainer.state.model
    if isinstance(methods[0], composer.algorithms.EMA):
        methods[0].get_ema_model(model)
    trainer.close()
    return {name: x.tolist() for name, x in model.state_dict().items() if x.is_floating_point()}


warnings.simplefilter("ignore")
torch.set_num_threads(1)
request = json.load(sys.stdin)
columns = torch.tensor(request["input"]), torch.tensor(request["target"])
dataset = torch.utils.data.TensorDataset(*columns)
print(json.dumps([run(trial, dataset) for trial in request["trials"]]))
