"""The architectures of segmentation-models-pytorch, over timm's backbones."""

from collections.abc import Callable

from torch import nn

from vinebench_trainer.models.backbones import Backbone


def from_smp(model: Callable[..., nn.Module]) -> Callable[[int, Backbone], nn.Module]:
    def create(classes: int, backbone: Backbone) -> nn.Module:
        return model(
            encoder_name=f"tu-{backbone.name}",
            encoder_weights=backbone.pretrained or None,
            classes=classes,
            **backbone.timm_options(),
        )

    return create
