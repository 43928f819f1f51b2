"""Usage: peer.py FOLDER. Reads the data sets that Etude wrote there with mosaicml-streaming, writes
each again as NAME-again, and writes "modes", whose images are also stored as arrays."""

import io
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from streaming import MDSWriter, StreamingDataset


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, (Image.Image, np.ndarray, np.generic)):
        return np.asarray(value).tolist()
    return value.decode() if isinstance(value, bytes) else value


def read_and_copy(folder, cache):
    entry = json.loads((folder / "index.json").read_text())["shards"][0]
    dataset = StreamingDataset(
        remote=str(folder), local=str(cache), batch_size=1, validate_hash=entry["hashes"][-1]
    )
    samples = [dataset[index] for index in range(len(dataset))]
    with MDSWriter(
        out=f"{folder}-again",
        columns=dict(zip(entry["column_names"], entry["column_encodings"], strict=True)),
        hashes=entry["hashes"],
        size_limit=entry["size_limit"],
    ) as writer:
        for sample in samples:
            writer.write(sample)
    return [{name: plain(value) for name, value in sample.items()} for sample in samples]


def write_modes(folder):
    colours = np.random.default_rng(0).integers(0, 256, (3, 11, 4), dtype=np.uint8)
    images = [Image.fromarray(colours).convert(mode) for mode in ("1", "L", "LA", "RGB", "RGBA")]
    images.append(images[3].quantize(4))
    images.append(Image.fromarray(colours[..., 0].astype(np.uint16) * 257 // 2))
    with MDSWriter(out=str(folder), columns={"pil": "pil", "png": "png", "want": "ndarray"}) as out:
        for image in images:
            file = io.BytesIO()
            image.save(file, "PNG")
            levels = np.atleast_3d(image.convert("L") if image.mode == "1" else image)
            want = np.ascontiguousarray(levels.transpose(2, 0, 1))
            out.write({"pil": image, "png": file.getvalue(), "want": want})


root = Path(sys.argv[1])
found = {
    path.name: read_and_copy(path, root / "cache" / path.name) for path in sorted(root.iterdir())
}
write_modes(root / "modes")
print(json.dumps(found))
