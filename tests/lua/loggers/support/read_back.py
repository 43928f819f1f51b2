"""Prints, as JSON, what the real packages find in the loggers' output.

Usage: read_back.py tensorboard FOLDER | artifacts NAME FILE... | mlflow URL EXPERIMENT
"""

import io
import json
import sys


def pixels(png):
    import numpy
    from PIL import Image

    return numpy.asarray(Image.open(io.BytesIO(png))).tolist()


def read_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.text.text_plugin import process_event
    from tensorboard.util.tensor_util import make_ndarray

    events = EventAccumulator(folder).Reload()
    tags = events.Tags()

    def html(event):
        return process_event(0, 0, make_ndarray(event.tensor_proto), True)["text"]

    return {
        "scalars": {
            tag: [[event.step, str(event.value)] for event in events.Scalars(tag)]
            for tag in tags["scalars"]
        },
        "images": {
            tag: pixels(events.Images(tag)[0].encoded_image_string) for tag in tags["images"]
        },
        "texts": {tag: html(events.Tensors(tag)[0]) for tag in tags["tensors"]},
    }


def digest_artifacts(name, *paths):
    import wandb

    digests = []
    for path in paths:
        artifact = wandb.Artifact("checkpoint", "model")
        entry = artifact.add_file(path, name=name)
        digests.append([artifact.digest, entry.digest])
    return digests


def read_mlflow(url, experiment):
    from mlflow import MlflowClient

    client = MlflowClient(url)
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return [
        {
            "name": run.info.run_name,
            "status": run.info.status,
            "params": run.data.params,
            "tags": run.data.tags,
            "metrics": {
                key: sorted(
                    [point.step, str(point.value)]
                    for point in client.get_metric_history(run.info.run_id, key)
                )
                for key in run.data.metrics
            },
        }
        for run in found
    ]


if __name__ == "__main__":
    readers = {
        "tensorboard": read_tensorboard,
        "artifacts": digest_artifacts,
        "mlflow": read_mlflow,
    }
    print(json.dumps(readers[sys.argv[1]](*sys.argv[2:])))
