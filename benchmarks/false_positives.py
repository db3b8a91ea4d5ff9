"""How often the verdict claims a false difference, and finds a true one: `python -m benchmarks.false_positives`.

An argument changes the number of simulated studies of each kind. No constant of the tests was set on these settings or
on this seed: whoever changes one should choose others.
"""

import sys
from dataclasses import replace

from tests.reporting.nulls import Simulation

SEED = 60417
BASE = Simulation(correlation=0.8, seed_luck=1.1, teacher_luck=0.9, frame_noise=1.1)
NO_LUCK = replace(BASE, seeds=1, seed_luck=0, teacher_luck=0)
TEACHER = replace(BASE, seed_luck=0.4, teacher_luck=2.0, frame_noise=0.6)
PHOTOS = replace(BASE, runs=(1,) * 60)

NULLS = {
    "1 model, 2 methods, 3 seeds": BASE,
    "The same, 60 separate photos": PHOTOS,
    "The same, one training in ten collapses": replace(BASE, collapses=0.1),
    "1 model, 4 methods, 2 seeds, seed luck 4": replace(BASE, methods=4, seeds=2, seed_luck=4),
    "1 model, 4 methods, 3 seeds, photos, plain 4 times as erratic": replace(PHOTOS, methods=4, baseline_luck=4),
    "1 model, 2 methods, 3 seeds, mostly teacher luck": TEACHER,
    "1 model, 5 methods, 7 seeds, mostly teacher luck": replace(TEACHER, methods=5, seeds=7),
    "3 models, 4 methods, 3 seeds": replace(BASE, models=3, methods=4),
    "3 models, 5 methods, 6 seeds, seed luck 4": replace(BASE, models=3, methods=5, seeds=6, seed_luck=4),
    "6 models, plain, 3 seeds, photos, one 4 times as erratic": replace(
        PHOTOS, models=6, methods=1, first_model_luck=4
    ),
    "10 models, 4 methods, 3 seeds": replace(BASE, models=10, methods=4),
    "23 models, 4 methods, 3 seeds": replace(BASE, models=23, methods=4),
    "23 models, 4 methods, 2 seeds, mostly teacher luck": replace(TEACHER, models=23, methods=4, seeds=2),
    "No luck, 1 seed, 2 models": replace(NO_LUCK, models=2, methods=1),
    "The same, independent frames": replace(NO_LUCK, models=2, methods=1, correlation=0),
    "The same, one run of 19 frames": replace(NO_LUCK, models=2, methods=1, runs=(19,)),
    "The same, runs of 55, 30, 5, 2 and 1": replace(NO_LUCK, models=2, methods=1, runs=(55, 30, 5, 2, 1)),
    "The same, 60 separate photos, 1 seed": replace(NO_LUCK, models=2, methods=1, runs=PHOTOS.runs),
    "No luck, 1 seed, 10 models, 4 methods": replace(NO_LUCK, models=10, methods=4),
}
POWER = {
    "24 frames correlated at 0.8, 3 seeds": BASE,
    "24 frames correlated at 0.4, 3 seeds": replace(BASE, correlation=0.4),
    "60 separate photos, 3 seeds": PHOTOS,
    "60 separate photos, 2 seeds": replace(PHOTOS, seeds=2),
    "60 separate photos, 5 seeds": replace(PHOTOS, seeds=5),
    "60 separate photos, 3 seeds, 4 methods": replace(PHOTOS, methods=4),
    "60 separate photos, 3 seeds, 4 methods, 3 models": replace(PHOTOS, methods=4, models=3),
    "60 separate photos, 5 seeds, 4 methods, 3 models": replace(PHOTOS, methods=4, models=3, seeds=5),
}

if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("False claims")
    for index, (name, null) in enumerate(NULLS.items()):
        print(f"{null.false_claims(studies, SEED + index):6.1%}  {name}", flush=True)
    print("True gains of 3 and of 6 mIoU that are found, for the leading model")
    for name, simulation in POWER.items():
        found = (replace(simulation, gain=gain).power(studies // 2, SEED - gain) for gain in (3, 6))
        print(*(f"{share:6.0%}" for share in found), f" {name}", flush=True)
