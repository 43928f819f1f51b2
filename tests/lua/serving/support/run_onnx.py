"""Checks each NAME.onnx of a folder, and runs it in ONNX Runtime on each NAME-N.safetensors.

The outputs go to NAME-N.out, and what the file says of itself, or the failure, to NAME.json.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file, save_file


def run(path: Path) -> dict[str, Any]:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs = {port.name: port.shape for port in session.get_inputs()}
    outputs = {port.name: port.shape for port in session.get_outputs()}
    for batch in path.parent.glob(f"{path.stem}-*.safetensors"):
        fields = load_file(batch)
        results = session.run(None, {name: fields[name] for name in inputs})
        dense = [np.array(result, order="C") for result in results]
        save_file(dict(zip(outputs, dense, strict=True)), batch.with_suffix(".out"))
    metadata = session.get_modelmeta().custom_metadata_map
    return {"inputs": inputs, "outputs": outputs, "metadata": metadata}


def main() -> None:
    for path in Path(sys.argv[1]).glob("*.onnx"):
        try:
            report = run(path)
        except Exception as failure:
            report = {"failure": str(failure)}
        path.with_suffix(".json").write_text(json.dumps(report))


main()
