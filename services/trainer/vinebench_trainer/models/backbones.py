"""timm's backbones: their names, their pretrained weights, and their feature maps."""

import logging
from dataclasses import dataclass
from typing import Any

import timm
from segmentation_models_pytorch.encoders import TimmUniversalEncoder
from timm.models import PretrainedCfg

from vinebench.errors import UserError, choose, unknown
from vinebench_trainer.models.pretrained import find_weights

SHORT_NAMES = {f"dinov2_{size}": f"vit_{size}_patch14_dinov2" for size in ("small", "base", "large", "giant")}

# timm warns that the classifier in each file of weights goes unused.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Backbone:
    name: str
    """timm's own spelling, with the tag of the weights where it has any."""
    config: PretrainedCfg
    pretrained: bool

    @classmethod
    def find(cls, text: str, *, pretrained: bool) -> "Backbone":
        """Looks up `family` or `family.tag`, in any letter case. Without a tag it takes timm's default weights."""
        family, _, tag = text.partition(".")
        family = choose("backbone", family, [*SHORT_NAMES, *timm.list_models()])
        family = SHORT_NAMES.get(family, family)
        config = timm.get_pretrained_cfg(family) or PretrainedCfg()
        if tag:
            tagged = {name.casefold(): name for name in timm.list_models(f"{family}.*", include_tags=True)}
            if (wanted := f"{family}.{tag}".casefold()) not in tagged:
                raise UserError(unknown("weights", wanted, tagged.values()))
            config = timm.get_pretrained_cfg(tagged[wanted]) or config
        return cls(f"{family}.{config.tag}" if config.tag else family, config, pretrained)

    def timm_options(self) -> dict[str, Any]:
        """Returns the arguments for `timm.create_model`, other than the name and `pretrained`."""
        options: dict[str, Any] = {"strict_img_size": False} if self.name.startswith("swin") else {}
        # The few weights that are not published as safetensors on the hub are left for timm to download.
        if self.pretrained and self.config.hf_hub_id and (file := find_weights(self.name, self.config.hf_hub_id)):
            options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
        return options

    def pyramid(self, **options: Any) -> TimmUniversalEncoder:
        """Builds an encoder that returns the image and its features at strides 2 to 32, or up to `output_stride`."""
        return TimmUniversalEncoder(self.name, pretrained=self.pretrained, **self.timm_options(), **options)
