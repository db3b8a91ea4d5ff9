"""Decides whether annotations were drawn on photos as a viewer shows them, or as they are stored."""

from collections.abc import Sequence

from vinebench.data.findings import Findings
from vinebench.data.photos import Photo

_SLACK = 1.02


def drawn_upright(photos: Sequence[Photo], setting: str | None, findings: Findings) -> bool:
    """Returns whether the annotations follow the EXIF orientation. `setting` is the user's `mask_orientation`.

    The size that a file states does not settle it: Label Studio writes the stored size beside upright points. So the
    points decide. On a photo that is stored on its side, some of them fit only one way round.
    """
    fit_upright, fit_stored, sized_as_stored, sized_upright = [], [], [], []
    for photo in (each for each in photos if each.turned and each.width != each.height):
        for annotation in photo.entry.annotations.values():
            if annotation.reach:
                x, y = annotation.reach()
                upright = x <= _SLACK * photo.width and y <= _SLACK * photo.height
                stored = x <= _SLACK * photo.height and y <= _SLACK * photo.width
                fit_upright += [photo.name] * (upright and not stored)
                fit_stored += [photo.name] * (stored and not upright)
                sized_upright += [photo.name] * (annotation.size == (photo.width, photo.height))
                sized_as_stored += [photo.name] * (annotation.size == (photo.height, photo.width))
    if setting == "stored" and len(fit_upright + sized_upright) > len(fit_stored):
        findings.error(
            f"The shapes of {(fit_upright + sized_upright)[0]} were drawn on the upright photo. `mask_orientation: "
            "stored` would turn them, and put points outside the image. Remove that line from dataset.yaml."
        )
    elif setting == "upright" and sized_as_stored and len(fit_stored) > len(fit_upright):
        findings.error(
            f"The shapes of {fit_stored[0]} were drawn on the photo as it is stored, and reach outside the upright "
            "one. Remove `mask_orientation: upright` from dataset.yaml."
        )
    if setting or not sized_as_stored:
        return setting != "stored"
    if bool(fit_upright) == bool(fit_stored) or (fit_stored and sized_upright):
        findings.error(
            f"{sized_as_stored[0]} has an EXIF rotation, its annotation states the size without it, and the points do "
            "not show which way round they were drawn. Set `mask_orientation` in dataset.yaml to `upright` if the "
            "labelling tool showed the photo upright, as Label Studio does, or else to `stored`. Then look at --sheet."
        )
        return True
    findings.info(
        "The annotations state the size of photos without their EXIF rotation. Their points fit only the photos "
        f"{'turned upright' if fit_upright else 'as they are stored'}, so they are drawn on those."
    )
    return bool(fit_upright)
