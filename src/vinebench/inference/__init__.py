"""Runs an exported model on images and video. It needs neither torch nor Ray."""

from vinebench.inference.batch import predict_files
from vinebench.inference.predictor import Prediction, Predictor

__all__ = ["Prediction", "Predictor", "predict_files"]
