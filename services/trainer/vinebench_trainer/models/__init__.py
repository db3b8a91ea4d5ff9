"""Segmentation networks by name: `architecture:backbone`, or `architecture` for those without a backbone."""

from vinebench_trainer.models.factory import build, check_name, identity
from vinebench_trainer.models.network import Network
from vinebench_trainer.models.own import is_import_path

__all__ = ["Network", "build", "check_name", "identity", "is_import_path"]
