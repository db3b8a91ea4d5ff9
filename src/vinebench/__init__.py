"""Choose a segmentation network and a training method from a few labelled field images.

    import vinebench

    run = vinebench.run_study("quick", data="my-export")
    vinebench.export_model("quick", "model")
    mask = vinebench.Predictor("model")("photo.jpg")

Importing this package loads neither torch nor Ray. Each name below is loaded when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vinebench.errors import UserError
from vinebench.privacy import keep_dependencies_quiet

if TYPE_CHECKING:
    from vinebench.api.datasets import check_dataset
    from vinebench.api.exports import export_model
    from vinebench.api.results import load_results
    from vinebench.api.studies import run_study
    from vinebench.inference import Predictor

__all__ = ["Predictor", "UserError", "check_dataset", "export_model", "load_results", "run_study"]

_MODULES = {
    "Predictor": "inference",
    "check_dataset": "api.datasets",
    "export_model": "api.exports",
    "load_results": "api.results",
    "run_study": "api.studies",
}

keep_dependencies_quiet()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'vinebench' has no attribute '{name}'")
    return getattr(importlib.import_module(f"vinebench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
