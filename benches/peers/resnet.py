"""ResNet-18's pooled features in ONNX Runtime, and NumPy's matrix-product rate, on one thread.

Usage: python resnet.py [model.safetensors]

Without a file, it fetches timm/resnet18.a1_in1k from the Hugging Face hub.

The last line printed is JSON: `single` and `batched` are median seconds an image of 224 x 224,
alone and among twelve; `features` are those of a fixed pattern; `product_flops` is the best rate
of a square f32 product over several sizes.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
from huggingface_hub import hf_hub_download  # noqa: E402
from onnx import TensorProto, helper, numpy_helper  # noqa: E402
from safetensors.numpy import load_file  # noqa: E402

REPOSITORY = "timm/resnet18.a1_in1k"
SIDE = 224


def model(weights: dict[str, Any]) -> bytes:
    """The network as an ONNX graph, which the runtime then fuses and lays out as it likes."""
    nodes: list[Any] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attributes))
        return f"t{len(nodes) - 1}"

    def layer(x: str, conv: str, norm: str, stride: int) -> str:
        pad = weights[f"{conv}.weight"].shape[2] // 2
        x = node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = node("Relu", layer("image", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = node("Relu", layer(x, f"{name}.conv1", f"{name}.bn1", stride))
            y = layer(y, f"{name}.conv2", f"{name}.bn2", 1)
            if stride == 2:
                x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
            x = node("Relu", node("Add", x, y))
    x = node("GlobalAveragePool", x)
    used = {name for each in nodes for name in each.input}
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", 3, SIDE, SIDE])],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights[name], name) for name in weights if name in used],
    )
    whole = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return bytes(whole.SerializeToString())


def seconds(work: Callable[[], object], rounds: int) -> list[float]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def product_flops(size: int) -> float:
    a, b, out = np.random.default_rng(0).random((3, size, size), dtype=np.float32)
    return 2 * size**3 / min(seconds(partial(np.matmul, a, b, out=out), 6))


def main() -> None:
    path = sys.argv[1] if sys.argv[1:] else hf_hub_download(REPOSITORY, "model.safetensors")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model(load_file(path)), options)
    pixels = (np.arange(3 * SIDE * SIDE) ** 2 // 977 % 256).reshape(SIDE, SIDE, 3)
    image = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    one = np.ascontiguousarray(image.transpose(2, 0, 1)[None], dtype=np.float32)

    def run(batch: Any) -> Any:
        return session.run(None, {"image": batch})[0]

    result = {
        "version": onnxruntime.__version__,
        "weights": path,
        "single": statistics.median(seconds(partial(run, one), 25)),
        "batched": statistics.median(seconds(partial(run, one.repeat(12, axis=0)), 5)) / 12,
        "features": run(one).ravel().tolist(),
        "product_flops": max(product_flops(size) for size in (512, 1024, 2048)),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
