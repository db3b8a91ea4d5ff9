import torch
from hypothesis import given
from hypothesis import strategies as st

from vinebench.study.recipe import Recipe
from vinebench_trainer.training.freezing import cache_features
from vinebench_trainer.training.schedule import phases


@given(st.integers(1, 5000), st.integers(1, 20), st.sampled_from(["default", "paper"]))
def test_a_schedule_keeps_to_its_steps_and_validates_at_the_end(steps, validations, base):
    schedule = phases(Recipe(base=base, steps=steps, validations=validations), 0.01, 7)
    assert sum(phase.steps for phase in schedule) == (steps if base == "default" else min(steps, 40 * 7))
    assert all(min(phase.checks) >= 1 and max(phase.checks) == phase.steps for phase in schedule)


def test_cached_features_are_computed_once_per_image():
    class Encoder(torch.nn.Module):
        seen = 0

        def forward(self, images):
            self.seen += len(images)
            return [images * 2, images.sum(1, keepdim=True)]

    images, encoder = torch.rand(3, 3, 4, 4), Encoder()
    cache_features(encoder)
    encoder(images)
    assert all(map(torch.equal, encoder(images.flip(0)), Encoder()(images.flip(0))))
    assert encoder.seen == 3
