"""Prints the events that Composer raises in the runs of events_spec.lua, one run to a line."""

import torch
from composer import Callback, Trainer
from composer.models import ComposerClassifier
from torch.utils.data import DataLoader, TensorDataset


class Recorder(Callback):
    def __init__(self):
        self.events = []

    def run_event(self, event, state, logger):
        self.events.append(event.value)


def loader(samples):
    labels = torch.zeros(samples, dtype=torch.long)
    return DataLoader(TensorDataset(torch.randn(samples, 2), labels), batch_size=2)


def events(**options):
    recorder = Recorder()
    trainer = Trainer(
        model=ComposerClassifier(torch.nn.Linear(2, 2), num_classes=2),
        train_dataloader=loader(4),
        eval_dataloader=loader(2),
        device_train_microbatch_size=1,
        callbacks=[recorder],
        progress_bar=False,
        **options,
    )
    trainer.fit()
    trainer.eval()
    trainer.predict(loader(2))
    trainer.close()
    print("events:", *recorder.events)


events(max_duration="2ep")
events(max_duration="4ba", eval_interval="1ba")
events(max_duration="3ba")
