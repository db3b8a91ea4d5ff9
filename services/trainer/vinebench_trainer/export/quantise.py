"""Writes the INT8 OpenVINO model."""

import contextlib
import io
import itertools
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import nncf
import numpy as np
import openvino

from vinebench.inference.runtimes import INT8_FILE, ONNX_FILE


class QuantisationSettings(NamedTuple):
    in_float: str
    first: float
    last: float
    """The shares of the network's work, at its start and at its end, that are not quantised."""


SETTINGS = (
    QuantisationSettings("the first and last layers", 0, 0),
    QuantisationSettings("the first fifth of the network", 0.2, 0),
    QuantisationSettings("half of the network", 0.4, 0.1),
)
"""Fastest first. Rounding does most harm in the early layers, because all the others build on them."""

_NNCF_PARAMETERS = nncf.AdvancedQuantizationParameters(
    # On processors without VNNI, sums overflow mainly in the first layer, which stays in float anyway. NNCF's remedy
    # would cut the weights of the second layer from 8 bits to 7.
    overflow_fix=nncf.OverflowFix.DISABLE,
    disable_bias_correction=True,  # It doubles the time, and gained nothing on validation.
)


def write_int8(folder: Path, tiles: Sequence[np.ndarray], settings: QuantisationSettings = SETTINGS[0]) -> None:
    """Quantises the folder's ONNX model. `tiles` are inputs from which it learns the range of each activation.

    Raises `RuntimeError` for a network that OpenVINO cannot read or NNCF cannot quantise.
    """
    nncf.set_log_level(logging.ERROR)
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF makes it warn that CUDA is absent.
    model = openvino.Core().read_model(folder / ONNX_FILE)
    layers = model.get_ordered_ops()
    resampling = np.array([_only_resamples(layer) for layer in layers])
    work = np.array([_multiplications(layer) for layer in layers], float) * ~resampling
    done, total = work.cumsum(), work.sum()
    outer = (done - work <= settings.first * total) | (done >= (1 - settings.last) * total)
    in_float = [layer.get_friendly_name() for layer in itertools.compress(layers, outer | resampling)]
    # A transformer has a few huge activations, which this mode works around.
    is_transformer = work[[layer.get_type_name() == "MatMul" for layer in layers]].sum() > total / 2
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # Its progress bars cannot be turned off.
            quantised = nncf.quantize(
                model,
                nncf.Dataset(tiles),
                subset_size=len(tiles),
                preset=nncf.QuantizationPreset.MIXED,
                model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
                ignored_scope=nncf.IgnoredScope(names=in_float, validate=False),
                advanced_parameters=_NNCF_PARAMETERS,
            )
    except (MemoryError, ImportError, OSError):  # These say nothing about the network.
        raise
    except Exception as error:
        raise RuntimeError(f"NNCF cannot quantise this network: {error!r:.200}.") from error
    openvino.save_model(quantised, folder / INT8_FILE, compress_to_fp16=False)


def _only_resamples(layer: openvino.Node) -> bool:
    """Returns whether a layer is the pooling of an image or the upsampling of logits, as `rewrites.py` writes them."""
    match layer.get_type_name():
        case "Convolution":
            return list(layer.get_input_shape(1))[:2] == [3, 3]
        case "MatMul":
            return len(layer.get_output_shape(0)) == 5 and layer.input_value(0).get_node().get_type_name() == "Constant"
    return False


def _multiplications(layer: openvino.Node) -> int:
    match layer.get_type_name():
        case "Convolution" | "GroupConvolution":
            return math.prod(layer.get_input_shape(1)) * math.prod(list(layer.get_output_shape(0))[2:])
        case "MatMul":
            return math.prod(layer.get_output_shape(0)) * list(layer.get_input_shape(0))[-1]
    return 0
