"""One generated dataset, and writers that save it as each labelling tool would."""

import io
import itertools
import json
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import yaml
from PIL import Image
from pycocotools import mask as coco_mask

CLASSES = {"background": (0, 0, 0), "leaf": (0, 200, 0), "fruit": (230, 30, 30), "stem": (40, 60, 250)}
NAMES = list(CLASSES)
COLORS = np.array(list(CLASSES.values()), np.uint8)


@dataclass
class Frame:
    stem: str
    split: str
    photo: np.ndarray
    shapes: list
    """(class index, points in pixels), later ones on top."""
    mask: np.ndarray

    def with_mask(self, mask):
        return Frame(self.stem, self.split, self.photo, self.shapes, mask.astype(np.uint8))


def generate(train=8, test=3, size=(72, 96), seed=0, step=10):
    """Frames named plant_0000, plant_0010 and so on, so that by default none neighbours another. `size` is (h, w)."""
    chance, (height, width) = np.random.default_rng(seed), size
    frames = []
    for number, split in enumerate(["train"] * train + ["test"] * test):
        shapes, mask = [], np.zeros(size, np.uint8)
        for index in (1, 2, 3):
            centre = (np.array([index / 4, 0.5]) + chance.uniform(-1, 1, 2) * (0.05, 0.2)) * (width, height)
            angles = np.linspace(0, 2 * np.pi, 6, endpoint=False) + chance.uniform(0, 1)
            points = centre + np.stack([np.cos(angles), np.sin(angles)], 1) * min(size) * chance.uniform(0.14, 0.22)
            shapes.append((index, points))
            mask[covered(points, size)] = index
        texture = Image.fromarray(chance.integers(0, 110, (12, 16, 3), np.uint8)).resize((width, height))
        frames.append(Frame(f"plant_{number * step:04d}", split, COLORS[mask] // 2 + np.asarray(texture), shapes, mask))
    return frames


def filmed(frames):
    """The same frames as a video: the camera moves a quarter of the picture's width from each to the next."""
    height, width = frames[0].mask.shape
    ground = np.random.default_rng(0).integers(0, 110, (12, 4 * len(frames) + 12, 3), np.uint8)
    ground = np.asarray(Image.fromarray(ground).resize((ground.shape[1] * width // 16, height)))
    views = (ground[:, index * width // 4 :][:, :width] for index in range(len(frames)))
    return [replace(f, photo=COLORS[f.mask] // 8 + view) for f, view in zip(frames, views, strict=True)]


def covered(points, size):
    """The pixels whose centres lie inside a convex polygon."""
    y, x = np.ogrid[: size[0], : size[1]]
    inside = np.ones(size, bool)
    for (x0, y0), (x1, y1) in zip(points, np.roll(points, -1, axis=0), strict=True):
        inside &= (x1 - x0) * (y + 0.5 - y0) >= (y1 - y0) * (x + 0.5 - x0)
    return inside


def true_counts(frames):
    return dict(zip(NAMES, sum(np.bincount(f.mask.ravel(), minlength=256) for f in frames).tolist(), strict=False))


def save(path, content, **options):
    """Writes an array or an image as a picture, a dict or list as JSON or YAML, and text or bytes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict | list):
        content = json.dumps(content) if path.suffix == ".json" else yaml.safe_dump(content, sort_keys=False)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path, **options)
    return path


def palette(mask, colors=COLORS):
    image = Image.fromarray(mask)
    image.putpalette(np.pad(colors, ((0, 256 - len(colors)), (0, 0))).ravel().tolist())
    return image


def _renumbered(mask):
    """As an optimiser saves it: a palette of its own, here in an order that depends on the mask."""
    order = np.roll(np.arange(len(COLORS), dtype=np.uint8), int(mask.sum()))
    return palette(np.argsort(order).astype(np.uint8)[mask], COLORS[order])


def _smoothed(mask):
    height, width = mask.shape
    larger = Image.fromarray(COLORS[mask]).resize((4 * width, 4 * height), Image.Resampling.NEAREST)
    return larger.resize((width, height), Image.Resampling.BILINEAR)


def _jpeg(mask):
    buffer = io.BytesIO()
    Image.fromarray(COLORS[mask]).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


INDEX_ENCODINGS = {
    "grey": lambda mask: mask,
    "16-bit": lambda mask: mask.astype(np.uint16),
    "16-bit, large values": lambda mask: mask.astype(np.uint16) * 1000,
    "spread greys": lambda mask: mask * 85,
    "indices as RGB": lambda mask: np.stack([mask] * 3, axis=2),
    "palette": palette,
}
COLOR_ENCODINGS = {
    "RGB": lambda mask: COLORS[mask],
    "RGBA": lambda mask: Image.fromarray(COLORS[mask]).convert("RGBA"),
    "transparent layer": lambda mask: np.where(
        mask[..., None], np.insert(COLORS, 3, 255, 1)[mask], [255] * 3 + [0]
    ).astype(np.uint8),
    "renumbered palettes": _renumbered,
}
LOSSY_ENCODINGS = {
    "smoothed": _smoothed,
    "JPEG": _jpeg,
    "JPEG saved as PNG": lambda m: Image.open(io.BytesIO(_jpeg(m))),
}


def write_folders(folder, frames, encode=lambda mask: mask, image="{split}/images/{stem}.jpg", mask=None):
    for frame in frames:
        save(folder / image.format(**vars(frame)), frame.photo, quality=92)
        encoded = encode(frame.mask)
        default = "{split}/masks/{stem}" + (".jpg" if isinstance(encoded, bytes) else ".png")
        save(folder / (mask or default).format(**vars(frame)), encoded)
    return folder


def write_unsplit(folder, frames, **options):
    return write_folders(folder, frames, image="images/{stem}.jpg", mask="masks/{stem}.png", **options)


def write_cvat(folder, frames, unlabeled=(), subsets=True):
    """CVAT's "Segmentation mask 1.1" with images. Its background is neither first nor black here."""
    colors = COLORS.copy()
    colors[0] = (90, 90, 90)
    rows = [f"{NAMES[index]}:{','.join(map(str, colors[index]))}::" for index in (2, 0, 1, 3)]
    save(folder / "labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *rows, ""]))
    lists = {}
    for frame in (*frames, *unlabeled):
        save(folder / "JPEGImages" / f"{frame.stem}.jpg", frame.photo, quality=92)
        lists.setdefault(frame.split.title() if subsets else "default", []).append(frame.stem)
    for frame in frames:
        save(folder / "SegmentationClass" / f"{frame.stem}.png", colors[frame.mask])
        save(folder / "SegmentationObject" / f"{frame.stem}.png", COLORS[::-1][frame.mask])
    for subset, stems in lists.items():
        save(folder / "ImageSets" / "Segmentation" / f"{subset}.txt", "\n".join(stems) + "\n")
    return folder


def write_roboflow(folder, frames):
    table = "Pixel Value, Class\n" + "\n".join(f"{index}, {name}" for index, name in enumerate(NAMES))
    save(folder / "README.roboflow.txt", "This dataset was exported.")
    for number, frame in enumerate(frames):
        stem = f"{frame.stem}_jpg.rf.{number * 2654435761:032x}"
        save(folder / frame.split / f"{stem}.jpg", frame.photo, quality=92)
        save(folder / frame.split / f"{stem}_mask.png", frame.mask)
        save(folder / frame.split / "_classes.csv", table)
    return folder


def coco_file(frames, form="polygons"):
    """Ids have gaps, and there is a parent category that nothing uses."""
    categories = [{"id": 0, "name": "plants", "supercategory": "none"}]
    categories += [{"id": 3 * index, "name": NAMES[index], "supercategory": "plants"} for index in (1, 2, 3)]
    content = {"categories": categories, "images": [], "annotations": []}
    for number, frame in enumerate(frames):
        height, width = frame.mask.shape
        content["images"].append({"id": 7 * number, "file_name": f"{frame.stem}.jpg", "width": width, "height": height})
        for index, points in frame.shapes:
            outline, pixels = [points.ravel().tolist()], np.asfortranarray(frame.mask == index, np.uint8)
            if form == "runs":
                outline = {"size": [height, width], "counts": run_lengths(pixels.ravel("F"))}
            elif form == "compressed":
                outline = {"size": [height, width], "counts": coco_mask.encode(pixels)["counts"].decode()}
            about = {"image_id": 7 * number, "category_id": 3 * index, "iscrowd": int(form != "polygons")}
            content["annotations"].append(about | {"segmentation": outline})
    return content


def write_coco(folder, frames, form="polygons", images="images/{split}", file="annotations/instances_{split}.json"):
    for frame in frames:
        save(folder / images.format(split=frame.split) / f"{frame.stem}.jpg", frame.photo, quality=92)
    for split in {frame.split for frame in frames}:
        save(folder / file.format(split=split), coco_file([frame for frame in frames if frame.split == split], form))
    return folder


def labelme_file(frame):
    shapes = [{"label": NAMES[i], "points": points.tolist(), "shape_type": "polygon"} for i, points in frame.shapes]
    height, width = frame.mask.shape
    return {"shapes": shapes, "imagePath": f"..\\raw\\{frame.stem}.jpg", "imageHeight": height, "imageWidth": width}


def write_labelme(folder, frames):
    for frame in frames:
        save(folder / frame.split / f"{frame.stem}.jpg", frame.photo, quality=92)
        save(folder / frame.split / f"{frame.stem}.json", labelme_file(frame))
    return folder


def write_yolo(folder, frames, settings="data.yaml"):
    save(folder / settings, {"train": "images/train", "test": "images/test", "nc": 3, "names": NAMES[1:]})
    for frame in frames:
        save(folder / "images" / frame.split / f"{frame.stem}.jpg", frame.photo, quality=92)
        rows = [[index - 1, *(points / frame.mask.shape[::-1]).ravel().round(6)] for index, points in frame.shapes]
        save(folder / "labels" / frame.split / f"{frame.stem}.txt", "\n".join(" ".join(map(str, r)) for r in rows))
    return folder


def run_lengths(pixels):
    """Of a flat array, starting with the pixels that are not set."""
    return np.diff([0, *np.flatnonzero(np.diff(pixels.astype(int), prepend=0)), pixels.size]).tolist()


def write_cvat_xml(folder, frames, brush=False):
    """A project's "CVAT for images 1.1". The shapes stand in the reverse of their `z_order`."""
    labels = "".join(f"<label><name>{name}</name><type>any</type></label>" for name in NAMES[1:])
    lines = [f"<annotations><meta><project><labels>{labels}<label><name>blurry</name><type>tag</type></label>"]
    lines.append("</labels></project></meta>")
    for frame in frames:
        subset, (height, width) = frame.split.title(), frame.mask.shape
        save(folder / "images" / subset / f"{frame.stem}.jpg", frame.photo, quality=92)
        lines.append(f'<image name="{frame.stem}.jpg" subset="{subset}" width="{width}" height="{height}">')
        for index, points in frame.shapes[::-1]:
            about, pixels = f'label="{NAMES[index]}" z_order="{index}"', covered(points, (height, width))
            (top, left), (bottom, right) = np.argwhere(pixels).min(axis=0), np.argwhere(pixels).max(axis=0) + 1
            runs = str(run_lengths(pixels[top:bottom, left:right].ravel()))[1:-1]
            place = f'left="{left}" top="{top}" width="{right - left}" height="{bottom - top}"'
            outline = ";".join(f"{x:.2f},{y:.2f}" for x, y in points)
            lines.append(f'<mask {about} rle="{runs}" {place}/>' if brush else f'<polygon {about} points="{outline}"/>')
        lines.append('<tag label="blurry"/></image>')
    return save(folder / "annotations.xml", "\n".join([*lines, "</annotations>"])).parent


def brush_bytes(pixels):
    """Label Studio's run lengths of an RGBA picture. Runs of up to four values are spelt out, as its editor does."""
    values = (pixels[..., None] * np.array([30, 30, 30, 255])).ravel().tolist()
    bits = f"{len(values):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for value, run in itertools.groupby(values):
        count = len(list(run))
        bits += f"000{count - 1:03b}" + f"{value:08b}" * count if count < 5 else f"111{count - 1:016b}{value:08b}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def label_studio_task(frame, brush=False):
    height, width = frame.mask.shape
    kind, results = "brushlabels" if brush else "polygonlabels", []
    for index, points in frame.shapes:
        value = (
            {"rle": brush_bytes(frame.mask == index)}
            if brush
            else {"points": (100 * points / (width, height)).tolist()}
        )
        size = {"original_width": width, "original_height": height}
        results.append({"type": kind, "value": value | {kind: [NAMES[index]]}} | size)
    return {"data": {"image": f"/data/upload/3/1f0c9a7e-{frame.stem}.jpg"}, "annotations": [{"result": results}]}


def write_label_studio(folder, frames, brush=False):
    for frame in frames:
        save(folder / "images" / frame.split / f"{frame.stem}.jpg", frame.photo, quality=92)
    return save(folder / "project-3.json", [label_studio_task(frame, brush) for frame in frames]).parent


def write_cityscapes(folder, frames):
    save(folder / "label_colors.txt", "\n".join(f"{r} {g} {b} {name}" for name, (r, g, b) in CLASSES.items()))
    for frame in frames:
        save(folder / f"leftImg8bit/{frame.split}/ulm/{frame.stem}_leftImg8bit.png", frame.photo)
        masks = {"labelIds": frame.mask, "instanceIds": frame.mask * np.uint16(1001), "color": COLORS[frame.mask]}
        for kind, mask in masks.items():
            save(folder / f"gtFine/{frame.split}/ulm/{frame.stem}_gtFine_{kind}.png", mask)
    return folder


def write_camvid(folder, frames):
    save(folder / "label_colors.txt", "\n".join(f"{r} {g} {b}\t\t{name}" for name, (r, g, b) in CLASSES.items()))
    return write_folders(folder, frames, lambda mask: COLORS[mask], "{split}/{stem}.jpg", "{split}annot/{stem}.png")


def write_nnunet(folder, frames):
    save(folder / "dataset.json", {"labels": {name: index for index, name in enumerate(NAMES)} | {"ignore": 4}})
    frames = [replace(frame, split="Ts" if frame.split == "test" else "Tr") for frame in frames]
    return write_folders(folder, frames, image="images{split}/{stem}_0000.png", mask="labels{split}/{stem}.png")


def write_class_folders(folder, frames, mask="{split}/masks/{name}/{stem}.png"):
    for index, name in list(enumerate(NAMES))[1:]:
        white = partial(lambda index, mask: (mask == index) * np.uint8(255), index)
        write_folders(folder, frames, white, mask=mask.replace("{name}", name))
    return folder
