"""An exported model, ready to segment images of any size."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vinebench.errors import UserError, choose
from vinebench.inference.package import ModelInfo
from vinebench.inference.runtimes import RUNTIMES
from vinebench.media.frames import read_image
from vinebench.media.images import to_rgb

Picture = np.ndarray | Image.Image | str | os.PathLike[str]
"""RGB bytes shaped (height, width, 3), a Pillow image, or the path of an image file."""


class Predictor:
    """Call it on a picture to get each pixel's class index. Threads may share it."""

    def __init__(self, folder: str | os.PathLike[str], runtime: str | None = None, threads: int | None = None) -> None:
        """`runtime` defaults to the fastest that the export found accurate enough, of those that suit this machine."""
        folder = Path(folder).expanduser()
        self.info = ModelInfo.read(folder)
        self.class_names = [each.name for each in self.info.classes]
        self.colors = [each.color for each in self.info.classes]
        if runtime is None:
            runtime = next(name for name in self.info.preferred if RUNTIMES[name].suits_machine())
        self.runtime = choose("runtime", runtime, RUNTIMES)
        chosen = RUNTIMES[self.runtime]
        if not chosen.suits_machine():
            raise UserError(f"This machine cannot run {chosen.title}. Name no runtime, and one that it can is chosen.")
        if not (folder / chosen.file).is_file():
            raise UserError(f"{folder} lacks {chosen.file}. Copy the whole export, or name another runtime.")
        try:
            self.infer = chosen.load(folder, threads)
            """The bare model."""
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise UserError(
                f"{chosen.title} cannot load {folder / chosen.file}: {' '.join(str(error).split())[-300:]} "
                "Copy the whole export again, and install what its README.md says."
            ) from error

    def __call__(self, picture: Picture) -> np.ndarray:
        """Bytes shaped (height, width)."""
        return self.info.geometry.predict(_pixels(picture), self.infer)[0]

    def cover(self, mask: np.ndarray) -> dict[str, float]:
        """Each class's share of a mask, in percent."""
        counts = Image.fromarray(mask).histogram()
        return {name: 100 * count / mask.size for name, count in zip(self.class_names, counts, strict=False)}

    def overlay(self, picture: Picture, mask: np.ndarray) -> Image.Image:
        """The picture, half covered by its classes' colours."""
        painted = Image.fromarray(mask)
        painted.putpalette([level for color in self.colors for level in color])
        return Image.blend(Image.fromarray(_pixels(picture)), painted.convert("RGB"), 0.5)


def _pixels(picture: Picture) -> np.ndarray:
    if isinstance(picture, Image.Image):
        return np.asarray(to_rgb(ImageOps.exif_transpose(picture)))
    if not isinstance(picture, np.ndarray):
        return read_image(Path(picture))
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        raise UserError(
            f"An image must be RGB as uint8, shaped (height, width, 3). This is {picture.dtype}, {picture.shape}."
        )
    return picture
