"""Paints a stretch of a made-up vine row, with its labels. Lengths are in units of the picture's height."""

import math
import random
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

BACKGROUND, LEAVES, WOOD, POLE, BUNCH = range(5)

Point = tuple[float, float]
Tone = Sequence[float]

# Half of a vine leaf's outline, from its tip to its stalk: the angle in degrees and the radius.
_HALF_LEAF = ((0, 1.1), (18, 0.85), (30, 0.68), (55, 1.0), (75, 0.8), (88, 0.62), (115, 0.85), (155, 0.7), (180, 0.25))
_LEAF = (*_HALF_LEAF, *((-angle, radius) for angle, radius in _HALF_LEAF[-2:0:-1]))
# From spring to late autumn. A few labelled rows never show them all, which is where unlabelled images help.
_LEAF_COLORS = ((128, 168, 62), (78, 134, 52), (62, 104, 78), (176, 160, 58), (178, 112, 48), (142, 62, 52))


class Row:
    """The near row on a transparent layer, `length` heights long. `fine` and `coarse` are its two label sets."""

    def __init__(self, height: int, length: float, chance: random.Random) -> None:
        size = (math.ceil(height * length), height)
        self.picture, self.fine, self.coarse = Image.new("RGBA", size), Image.new("L", size), Image.new("L", size)
        self._paint, self._fine, self._coarse = map(ImageDraw.Draw, (self.picture, self.fine, self.coarse))
        self._height, self._length, self._chance = height, length, chance
        between = chance.uniform
        self._leaves = [level * between(0.88, 1.12) for level in chance.choice(_LEAF_COLORS)]
        self._cordon = between(0.56, 0.64)
        self._foliage(420, light=0.5, lowest=self._cordon - 0.08)
        for x in self._spaced(1.15):
            self._pole(x)
        for x in self._spaced(0.8):
            self._vine(x)
        self._foliage(150, light=0.85, lowest=self._cordon - 0.12)
        grapes = chance.choice([(78, 56, 112), (96, 58, 104), (176, 184, 92)])
        for x in self._spaced(0.3):
            self._bunch(x, self._cordon + between(-0.12, 0.02), grapes)
        self._foliage(70, light=1.12, lowest=self._cordon - 0.06)

    def _spaced(self, gap: float) -> list[float]:
        first = self._chance.uniform(0, gap)
        steps = range(-1, math.ceil(self._length / gap))
        return [first + gap * (step + self._chance.uniform(-0.15, 0.15)) for step in steps]

    def _foliage(self, density: int, light: float, lowest: float) -> None:
        between = self._chance.uniform
        phase = between(0, 6)
        for _ in range(round(density * self._length * light**0.5 / 1.5)):
            x = between(-0.05, self._length + 0.05)
            top = 0.16 + 0.07 * math.sin(4.3 * x + phase) + 0.05 * math.sin(11 * x + 2 * phase)
            shade = light * between(0.75, 1.25)
            tone = [level * shade * between(0.93, 1.07) for level in self._leaves]
            if self._chance.random() < 0.03:
                tone = [170 * shade, 150 * shade, 62 * shade]
            self._leaf(x, between(top, lowest), between(0.032, 0.058), tone)

    def _leaf(self, x: float, y: float, size: float, tone: Tone) -> None:
        turn, squash = self._chance.gauss(90, 50), self._chance.uniform(0.65, 1)
        angles = [(math.radians(angle + turn), radius * size) for angle, radius in _LEAF]
        outline = self._pixels([(x + r * squash * math.cos(a), y + r * math.sin(a)) for a, r in angles])
        self._paint.polygon(outline, _lit(tone, 1), _lit(tone, 0.7))
        self._paint.polygon(outline[: len(_HALF_LEAF)], _lit(tone, 0.87))
        for tip in (0, 3, 6, -3, -6):
            self._paint.line([*self._pixels([(x, y)]), outline[tip]], _lit(tone, 1.2))
        self._fine.polygon(outline, LEAVES)
        self._coarse.ellipse(self._disc(x, y, size * 0.95), LEAVES)

    def _pole(self, x: float) -> None:
        between = self._chance.uniform
        tone = self._chance.choice([(150, 152, 156), (158, 140, 116)])
        self._limb([(x + between(-0.03, 0.03), between(0, 0.08)), (x, between(0.92, 0.97))], 0.05, tone, POLE)

    def _vine(self, x: float) -> None:
        between = self._chance.uniform
        bark = (between(88, 108), between(66, 78), between(48, 58))
        foot = between(0.9, 0.96)
        trunk = [(x + between(-0.014, 0.014), foot + (self._cordon - foot) * step / 6) for step in range(7)]
        for side in (-1, 1):
            arm = [(x + side * 0.06 * step, self._cordon + between(-0.014, 0.014)) for step in range(1, 7)]
            for start in arm[::2]:
                cane = [(start[0] + between(-0.02, 0.02) * step, start[1] - 0.08 * step) for step in range(4)]
                self._limb(cane, 0.011, (134, 92, 54), WOOD, in_coarse=False)
            self._limb([trunk[-1], *arm], 0.028, bark, WOOD)
        self._limb(trunk, between(0.042, 0.058), bark, WOOD)

    def _limb(self, path: list[Point], width: float, tone: Tone, label: int, in_coarse: bool = True) -> None:
        def stroke(draw: ImageDraw.ImageDraw, fill: int | tuple[int, ...], share: float, shift: float = 0) -> None:
            points = self._pixels([(x - shift * width, y - shift * width) for x, y in path])
            draw.line(points, fill, max(1, round(width * share * self._height)), "curve")

        for light, share, shift in ((0.62, 1, 0), (0.95, 0.62, 0.1), (1.22, 0.22, 0.2)):
            stroke(self._paint, _lit(tone, light), share, shift)
        stroke(self._fine, label, 1)
        if in_coarse:
            stroke(self._coarse, label, 1.15)

    def _bunch(self, x: float, top: float, tone: Tone) -> None:
        between = self._chance.uniform
        length = between(0.11, 0.17)
        for berry in range(60):
            depth = self._chance.random() ** 1.4
            at = (x + between(-1, 1) * length * 0.3 * (1.05 - depth), top + depth * length)
            light = (0.55 + berry / 100) * between(0.9, 1.1)
            self._paint.ellipse(self._disc(*at, 0.0135), _lit(tone, light), _lit(tone, light * 0.6))
            self._paint.ellipse(self._disc(at[0] - 0.004, at[1] - 0.004, 0.003), _lit(tone, light * 1.6))
            self._fine.ellipse(self._disc(*at, 0.0135), BUNCH)
            self._coarse.ellipse(self._disc(*at, 0.02), BUNCH)

    def _disc(self, x: float, y: float, radius: float) -> list[Point]:
        return self._pixels([(x - radius, y - radius), (x + radius, y + radius)])

    def _pixels(self, points: list[Point]) -> list[Point]:
        return [(x * self._height, y * self._height) for x, y in points]


def landscape(height: int, width: int, noise: np.random.Generator) -> Image.Image:
    """Sky, a far row that is green but is background, and the ground."""

    def mix(under: np.ndarray | Tone, over: np.ndarray | Tone, share: np.ndarray) -> np.ndarray:
        return np.asarray(under, np.float32) + np.subtract(over, under, dtype=np.float32) * share.clip(0, 1)

    y = np.linspace(0, 1, height, dtype=np.float32)[:, None, None]
    broad, middling, small = (mottle(height, width, cells, noise) for cells in (4, 14, 60))
    sky = mix(
        mix((104, 158, 222), (214, 228, 238), y * 2), (244, 244, 246), broad + middling / 4 + noise.normal(0, 0.4)
    )
    far_row = np.array((98, 128, 92), np.float32) * (1 + 0.12 * middling + 0.12 * small)
    ground = mix((146, 122, 92), (106, 134, 66), 0.5 + broad + middling / 2 + small / 2) * (1 + 0.14 * small)
    shadow = 1 - 0.3 * np.exp(-(((y - 0.93 + 0.03 * middling) / 0.06) ** 2))
    picture = mix(mix(sky, far_row, (y - 0.42 + 0.04 * middling) * 50), ground * shadow, (y - 0.72 + 0.01 * small) * 25)
    return Image.fromarray(picture.clip(0, 255).astype(np.uint8)).filter(ImageFilter.GaussianBlur(height / 400))


def mottle(height: int, width: int, cells: int, noise: np.random.Generator) -> np.ndarray:
    """Smooth noise of about ±1, shaped (height, width, 1), with `cells` blotches from top to bottom."""
    coarse = noise.normal(0, 0.6, (cells, max(2, cells * width // height))).astype(np.float32)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))[..., None]


def _lit(tone: Tone, light: float) -> tuple[int, ...]:
    return tuple(min(255, int(level * light)) for level in tone)
