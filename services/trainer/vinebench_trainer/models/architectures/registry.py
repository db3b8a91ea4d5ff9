"""Every architecture. A new one is one file and one line here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import segmentation_models_pytorch as smp
from torch import nn

from vinebench_trainer.models.architectures.bisenet import BiSeNet
from vinebench_trainer.models.architectures.cgnet import CGNet
from vinebench_trainer.models.architectures.contextnet import ContextNet
from vinebench_trainer.models.architectures.denseaspp import DenseASPP
from vinebench_trainer.models.architectures.dpt import ClassicDPT, LightDPT
from vinebench_trainer.models.architectures.fpenet import FPENet
from vinebench_trainer.models.architectures.hrnet import HRNet
from vinebench_trainer.models.architectures.lednet import LEDNet
from vinebench_trainer.models.architectures.ocnet import OCNet
from vinebench_trainer.models.architectures.smp import from_smp


class Architecture(NamedTuple):
    create: Callable[..., nn.Module]
    """Takes the number of classes, and a `Backbone` if it has an example. The module keeps that as `encoder`.

    It maps normalised images to logits, at their size or smaller. Their sides are divisible by its `multiple`
    attribute, or else by 32.
    """
    example: str | None = None
    """A backbone that suits it. Without one it takes none, and is trained from scratch."""
    min_side: int = 1
    size_dependent: bool = False
    """Whether it does worse on inputs much larger than its training crops. Its tiles then stay near their size."""
    earlier: tuple[Callable[..., nn.Module], ...] = ()
    """What `create` was in earlier versions, oldest first, so that stored weights load and predict as they did."""

    @property
    def version(self) -> int:
        return len(self.earlier) + 1

    def at_version(self, version: int) -> "Architecture":
        return self._replace(create=(*self.earlier, self.create)[version - 1])


ARCHITECTURES = {
    "bisenet": Architecture(BiSeNet, "resnet18"),
    "cgnet": Architecture(CGNet),
    "contextnet": Architecture(ContextNet),
    "deeplabv3": Architecture(from_smp(smp.DeepLabV3), "resnet18"),
    "deeplabv3plus": Architecture(from_smp(smp.DeepLabV3Plus), "resnet18"),
    "denseaspp": Architecture(DenseASPP, "resnet18", earlier=(partial(DenseASPP, output_stride=8),)),
    "dpt": Architecture(LightDPT, "dinov2_small", size_dependent=True),
    "dpt_classic": Architecture(ClassicDPT, "dinov2_small", size_dependent=True),
    "fpenet": Architecture(FPENet, earlier=(partial(FPENet, shortcuts=False),)),
    "fpn": Architecture(from_smp(smp.FPN), "resnet18"),
    "hrnet": Architecture(HRNet, "hrnet_w18"),
    "lednet": Architecture(LEDNet),
    "linknet": Architecture(from_smp(smp.Linknet), "resnet18"),
    "manet": Architecture(from_smp(smp.MAnet), "resnet18"),
    "ocnet": Architecture(OCNet, "resnet18", earlier=(partial(OCNet, output_stride=8),)),
    "pan": Architecture(from_smp(smp.PAN), "resnet18", min_side=128, size_dependent=True),
    "pspnet": Architecture(from_smp(smp.PSPNet), "resnet18", size_dependent=True),
    "segformer": Architecture(from_smp(smp.Segformer), "resnet18"),
    "unet": Architecture(from_smp(smp.Unet), "resnet18"),
    "unetplusplus": Architecture(from_smp(smp.UnetPlusPlus), "resnet18"),
    "upernet": Architecture(from_smp(smp.UPerNet), "resnet18", size_dependent=True),
}
