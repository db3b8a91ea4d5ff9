"""An exported model, ready to segment images of any size."""

import math
import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from vinebench.data.dataset import IGNORE
from vinebench.errors import UserError, choose
from vinebench.inference.package import ModelInfo
from vinebench.inference.probabilities import class_probabilities, mask_and_confidence
from vinebench.inference.runtimes import RUNTIMES, Infer, RuntimeUnavailable
from vinebench.media.frames import errors_naming, read_frames
from vinebench.media.images import MAX_PIXELS, decode_image, is_deep, is_grey, open_image, page_count, to_8_bits, to_rgb
from vinebench.prefetch import read_ahead

Picture = np.ndarray | Image.Image | str | os.PathLike[str]
"""RGB bytes shaped (height, width, 3), a Pillow image, or the path of an image file."""

MAX_PROBABILITIES = 2**30
SEVERAL_PAGES = "Only the first of several pages was segmented. Save each page as a file of its own."
GUESSED_DEPTH = (
    "It has 16 bits per channel, and the export does not say how many of them the camera uses. That was guessed, so "
    "masks may be wrong. Save it with 8 bits, or train on such files."
)


class Prediction(NamedTuple):
    mask: np.ndarray
    """Each pixel's class index, as uint8 shaped (height, width)."""
    confidence: np.ndarray
    """The probability of that class, from 0 to 1, as float32 shaped (height, width)."""


class Predictor:
    """Segments pictures with the model in a folder that `vinebench export` wrote. Threads may share it.

    Args:
        folder: The export.
        runtime: A name such as `onnx`, `int8` or `tensorrt`. The default is the fastest that the export found accurate
            enough, of those that run on this machine.
        threads: For the model. The default is one for each core.
        scale: Resizes every picture by this factor before the model sees it: 1 for a mosaic or a crop at the training
            images' resolution. By default a picture of the training images' shape is resized to their size, and any
            other is left as it is. Results always have the picture's own size.
        min_confidence: Pixels whose class is less likely than this, from 0 to 1, become 255 in masks.
        streams: How many threads' pictures the model works on at once. More than 1 gives more pictures a second, and
            takes longer for each.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        runtime: str | None = None,
        threads: int | None = None,
        *,
        scale: float | None = None,
        min_confidence: float = 0,
        streams: int = 1,
    ) -> None:
        if scale is not None and not 0 < scale < math.inf:
            raise UserError(f"The scale must be a number above 0, such as 0.5 or 1. It is {scale}.")
        if not 0 <= min_confidence <= 1:
            raise UserError(f"The minimum confidence must be from 0 to 1, such as 0.9. It is {min_confidence}.")
        self._folder = Path(folder).expanduser()
        self._threads, self._streams = threads, max(1, streams)
        self._loading = threading.Lock()
        self._loaded: dict[bool, Infer] = {}
        self.info = ModelInfo.read(self._folder)
        self.class_names = [each.name for each in self.info.classes]
        self.colors = [each.color for each in self.info.classes]
        self.scale = scale
        self.min_confidence = min_confidence
        known = [name for name in self.info.preferred if name in RUNTIMES] or ["onnx"]
        candidates = known if runtime is None else [choose("runtime", runtime, RUNTIMES)]
        for self.runtime in candidates:
            try:
                self._model(logits=min_confidence > 0)
                break
            except RuntimeUnavailable as error:
                if self.runtime == candidates[-1]:
                    raise UserError(f"This machine cannot run {RUNTIMES[self.runtime].title}. {error}") from error

    def __call__(self, picture: Picture) -> np.ndarray:
        """Returns each pixel's class index, as uint8 shaped (height, width) like the picture.

        The picture is the path of an image file, a Pillow image, or an RGB array of uint8 shaped (height, width, 3).
        `class_names[index]` names a class. Pixels below `min_confidence` are 255.
        """
        return self.segment_pixels(self._checked_pixels(picture))[0]

    def with_confidence(self, picture: Picture) -> Prediction:
        """Returns the mask, and the probability of each pixel's class from 0 to 1. Both are shaped (height, width)."""
        return Prediction(*self.segment_pixels(self._checked_pixels(picture), confidence=True))

    def probabilities(self, picture: Picture) -> np.ndarray:
        """Returns every class's probability at each pixel, as float32 shaped (height, width, classes)."""
        pixels = self._checked_pixels(picture)
        size = self._working_size(pixels)
        if max(math.prod(size), math.prod(pixels.shape[:2])) * len(self.colors) > MAX_PROBABILITIES:
            raise UserError("This picture's probabilities would take over 4 GB. Cut it up, or use with_confidence.")
        [planes] = self.info.geometry.predict(pixels, partial(class_probabilities, self._model(True)), self.scale)
        return planes[0].transpose(1, 2, 0)

    def stream(self, frames: Iterable[Picture] | str | os.PathLike[str]) -> Iterator[np.ndarray]:
        """Yields a mask for each frame of a camera or any other iterable of pictures, or of a video file, in order.

        Another thread fetches and decodes the next frame while the model works, and never gets further ahead than that.
        """
        if isinstance(frames, str | os.PathLike):
            frames = (frame.pixels for frame in read_frames(Path(frames).expanduser(), self.info.bit_depth))
        copies = (self._checked_pixels(frame).copy() for frame in frames)  # A camera may reuse its buffer.
        for pixels in read_ahead(copies):
            yield self.segment_pixels(pixels)[0]

    def cover(self, mask: np.ndarray) -> dict[str, float]:
        """Returns each class's share of all pixels of a mask, in percent. Pixels that are 255 count for no class."""
        counts = Image.fromarray(mask).histogram()
        return {name: 100 * count / mask.size for name, count in zip(self.class_names, counts, strict=False)}

    def overlay(self, picture: Picture, mask: np.ndarray) -> Image.Image:
        """Returns the picture, half covered by its classes' colours. Pixels that are 255 in the mask stay bare."""
        photo, painted = Image.fromarray(self._pixels(picture)[0]), Image.fromarray(mask)
        painted.putpalette([level for color in self.colors for level in color])
        blended = Image.blend(photo, painted.convert("RGB"), 0.5)
        blended.paste(photo, mask=Image.fromarray(mask == IGNORE))
        return blended

    def infer(self, tile: np.ndarray) -> np.ndarray:
        """Runs the bare model on RGB bytes shaped (1, H, W, 3) at its own size, and returns class indices (1, H, W)."""
        return self._model(False)(tile)[0]

    def segment_pixels(self, pixels: np.ndarray, *, confidence: bool = False) -> list[np.ndarray]:
        """Returns the mask of RGB bytes (H, W, 3) and, if asked, the confidence. It warns of nothing: see `remarks`."""
        self._working_size(pixels)
        if not (confidence or self.min_confidence):
            return [self.info.geometry.predict(pixels, self._model(False), self.scale)[0][0]]
        model = partial(mask_and_confidence, self._model(True))
        [mask], [probability] = self.info.geometry.predict(pixels, model, self.scale)
        mask[probability < self.min_confidence] = IGNORE
        return [mask, probability] if confidence else [mask]

    def decode(self, data: bytes) -> tuple[np.ndarray, list[str]]:
        """Returns an image file's content as RGB bytes, with remarks on further pages and an unknown bit depth."""
        remarks = []
        if not data.startswith(b"\xff\xd8"):  # A JPEG has neither, and need not be opened again.
            with open_image(data) as image:
                remarks += [GUESSED_DEPTH] * (self.info.bit_depth is None and is_deep(image))
            remarks += [SEVERAL_PAGES] * (page_count(data) > 1)
        return decode_image(data, self.info.bit_depth), remarks

    def remarks(self, pixels: np.ndarray) -> list[str]:
        """Returns a sentence for each way in which these RGB bytes differ from the training images."""
        return list(filter(None, (self._size_remark(*pixels.shape[:2]), self._color_remark(pixels))))

    def require_confidence(self) -> None:
        """Raises `UserError` if this export cannot give probabilities."""
        if not self.info.has_logits:
            raise UserError(f"{self._folder} was exported by an earlier version, without confidences. Export it again.")

    def _size_remark(self, height: int, width: int) -> str | None:
        geometry = self.info.geometry
        trained = geometry.frame or (geometry.height, geometry.width)
        if self.scale is not None or (height, width) in (trained, trained[::-1]):
            return None
        size = f"{trained[1]}×{trained[0]}"
        if geometry.matching_frame(height, width):
            return (
                f"Resized to the training size, {size}, and the masks scaled back. For a mosaic or a crop at the "
                "training images' resolution, set the scale to 1."
            )
        why = (
            f"the shape is not that of the training images, {size}"
            if geometry.frame
            else "an earlier version trained this model and did not note the training size"
        )
        return (
            f"Not resized, because {why}. If things are larger or smaller than in training, set the scale: 0.5 if "
            "they are twice as many pixels wide."
        )

    def _color_remark(self, pixels: np.ndarray) -> str | None:
        grey = is_grey(pixels[::32, ::32]) and is_grey(pixels)  # A few pixels are enough to find most colour.
        if self.info.color is False:
            return None if grey else "In colour, but the model learnt from grey images. Convert them to grey."
        learnt = "the model learnt" if self.info.color else "the model may have learnt"
        return f"Grey, but {learnt} from colour images, so masks may be wrong." if grey else None

    def _working_size(self, pixels: np.ndarray) -> tuple[int, int]:
        size = self.info.geometry.working_size(pixels.shape[0], pixels.shape[1], self.scale)
        if math.prod(size) > max(MAX_PIXELS, math.prod(pixels.shape[:2])):
            raise UserError(
                f"At the scale {self.scale:g} it has over {MAX_PIXELS // 10**6} megapixels. Use a lower one."
            )
        return size

    def _checked_pixels(self, picture: Picture) -> np.ndarray:
        pixels, remarks = self._pixels(picture)
        for remark in (*remarks, *self.remarks(pixels)):
            warnings.warn(f"A picture of {pixels.shape[1]}×{pixels.shape[0]}: {remark}", stacklevel=3)
        return pixels

    def _pixels(self, picture: Picture) -> tuple[np.ndarray, list[str]]:
        depth = self.info.bit_depth
        if isinstance(picture, Image.Image):
            if depth and depth < 16 and picture.mode.startswith("RGB") and is_deep(picture):
                raise UserError("Pillow drops the lower 8 bits of a 16-bit colour image. Give the file's path instead.")
            return np.asarray(to_rgb(ImageOps.exif_transpose(picture), depth)), []
        if not isinstance(picture, np.ndarray):
            with errors_naming(Path(picture)):
                return self.decode(Path(picture).expanduser().read_bytes())
        if depth and picture.dtype == np.uint16:
            picture = to_8_bits(picture, depth)
        if self.info.color is False and picture.ndim == 2:
            picture = np.dstack([picture] * 3)
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
            raise UserError(
                f"An image must be RGB as uint8, shaped (height, width, 3). This is {picture.dtype}, {picture.shape}."
            )
        return picture, []

    def _model(self, logits: bool) -> Infer:
        """Returns the model with or without its second output, and loads it when it is first needed."""
        with self._loading:
            if logits not in self._loaded:
                self._loaded[logits] = self._load(logits)
            return self._loaded[logits]

    def _load(self, logits: bool) -> Infer:
        runtime = RUNTIMES[self.runtime]
        if logits:
            self.require_confidence()
        if not runtime.suits_machine():
            raise RuntimeUnavailable(f"It needs {runtime.needs}. Name no runtime, and one that runs here is chosen.")
        self.info.verify(self._folder, runtime.files)
        try:
            return runtime.load(self._folder, self._threads, logits=logits, streams=self._streams)
        except RuntimeUnavailable:
            raise
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise UserError(
                f"{runtime.title} cannot load {self._folder / runtime.file}: {' '.join(str(error).split())[-300:]} "
                "Copy the whole export again, and install what its README.md says."
            ) from error
