"""Writes a trained model as one ONNX file, with scaling, normalisation and arg-max inside."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from vinebench.errors import UserError
from vinebench_trainer.export.rewrites import Rewrites
from vinebench_trainer.segmenter import Segmenter

OPSET = 20


class NotExportable(UserError):
    """The network does something that ONNX has no operator for."""


class _ForExport(nn.Module):
    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with Rewrites():
            logits = self.segmenter(images)
        return logits.argmax(1).byte(), logits


def write_onnx(segmenter: Segmenter, file: Path) -> None:
    """Writes the model for one tile, with the outputs `mask` and `logits`. `segmenter` must be on the CPU."""
    geometry = segmenter.geometry
    example = torch.zeros(1, geometry.height, geometry.width, 3, dtype=torch.uint8)
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _ForExport(segmenter).eval(),
                (example,),
                input_names=["image"],
                output_names=["mask", "logits"],
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise NotExportable(
            f"The network cannot be written as ONNX: {cause.rstrip('.')}. "
            "Its forward pass must use standard operators, and must not branch on the values of tensors."
        ) from error
    assert program is not None
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    program.save(file)
