"""An export whose right answer is known: it blurs the image, and names the strongest of red, green and blue."""

import csv

import av
import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image

from vinebench.data.dataset import SegmentClass
from vinebench.inference.package import INFO_FILE, Measurement, ModelInfo
from vinebench.inference.runtimes import ONNX_FILE
from vinebench.media.tiling import Geometry
from vinebench.output_folder import file_checksum

COLORS = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)


def measured(median_ms, fault=None):
    return Measurement(median_ms=median_ms, p95_ms=median_ms, peak_memory_mb=1, val_miou=0, val_iou=(), fault=fault)


def write_export(folder, size=(32, 48), reach=0, names=("red", "green", "blue"), runtimes=None, resizes=False, **facts):
    folder.mkdir(parents=True, exist_ok=True)
    side = 2 * reach + 1
    nodes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "box"], ["logits"], group=3, pads=[reach] * 4),
        helper.make_node("ArgMax", ["logits"], ["index"], axis=1, keepdims=0),
        helper.make_node("Cast", ["index"], ["mask"], to=TensorProto.UINT8),
    ]
    graph = helper.make_graph(
        nodes,
        "strongest",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, *size, 3])],
        [
            helper.make_tensor_value_info("mask", TensorProto.UINT8, [1, *size]),
            helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 3, *size]),
        ],
        [onnx.numpy_helper.from_array(np.ones((3, 1, side, side), np.float32), "box")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), folder / ONNX_FILE)
    info = ModelInfo(
        study="handmade",
        trial="0",
        model="strongest",
        classes=tuple(SegmentClass(name=name, color=color) for name, color in zip(names, COLORS.tolist(), strict=True)),
        geometry=Geometry(scale=1, height=size[0], width=size[1], frame=size if resizes else None),
        runtimes=runtimes or {"onnx": measured(1)},
        **{"has_logits": True, "color": True, "checksums": {ONNX_FILE: file_checksum(folder / ONNX_FILE)}} | facts,
    )
    (folder / INFO_FILE).write_text(info.model_dump_json())
    return folder


def blocks(seed, size=(32, 48)):
    """A mask of 16-pixel squares."""
    rng = np.random.default_rng(seed)
    return np.kron(rng.integers(3, size=(size[0] // 16, size[1] // 16)), np.ones((16, 16))).astype(np.uint8)


def save_image(path, mask, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(COLORS[mask]).save(path, **{"quality": 100, "subsampling": 0} | options)
    return path


def save_video(path, masks, rotation=0, mirrored=False, **options):
    """At 5 frames a second. Players turn it by `rotation` degrees, anticlockwise, and then mirror it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", rate=5, options={"crf": "0"})
        stream.height, stream.width = masks[0].shape
        stream.pix_fmt = "yuv444p"
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for mask in masks:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(COLORS[mask], format="rgb24")))
        container.mux(stream.encode())
    return path


def rows(output):
    with (output / "cover.csv").open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_mask(path):
    with Image.open(path) as image:
        assert image.mode == "P"
        return np.array(image)
