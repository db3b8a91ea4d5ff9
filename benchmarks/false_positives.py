"""How often the verdict claims a false difference, and finds a true one: `python -m benchmarks.false_positives`.

An argument changes the number of simulated studies of each kind. No constant of the tests was set on these settings or
on this seed: whoever changes one should choose others.
"""

import sys
from dataclasses import replace

from tests.reporting.nulls import Simulation

SEED = 90210
BASE = Simulation(correlation=0.8, seed_luck=1.2, teacher_luck=1.0, frame_noise=1.2)
NO_LUCK = replace(BASE, seeds=1, seed_luck=0, teacher_luck=0)
TEACHER = replace(BASE, seed_luck=0.3, teacher_luck=2.5, frame_noise=0.5)
PHOTOS = (1,) * 78

NULLS = {
    "1 model, 2 methods, 3 seeds": BASE,
    "The same, independent frames": replace(BASE, correlation=0),
    "The same, 78 separate photos": replace(BASE, runs=PHOTOS),
    "1 model, 4 methods, 2 seeds, seed luck 4": replace(BASE, methods=4, seeds=2, seed_luck=4),
    "1 model, 2 methods, 3 seeds, one training in ten collapses": replace(BASE, collapses=0.1),
    "1 model, 2 methods, 2 seeds, mostly teacher luck": replace(TEACHER, seeds=2),
    "1 model, 2 methods, 3 seeds, mostly teacher luck": TEACHER,
    "1 model, 2 methods, 8 seeds, mostly teacher luck": replace(TEACHER, seeds=8),
    "3 models, 4 methods, 3 seeds": replace(BASE, models=3, methods=4),
    "3 models, 5 methods, 6 seeds, seed luck 4": replace(BASE, models=3, methods=5, seeds=6, seed_luck=4),
    "10 models, 4 methods, 3 seeds": replace(BASE, models=10, methods=4),
    "23 models, 4 methods, 3 seeds": replace(BASE, models=23, methods=4),
    "23 models, 4 methods, 2 seeds, mostly teacher luck": replace(TEACHER, models=23, methods=4, seeds=2),
    "No luck, 1 seed: 2 models": replace(NO_LUCK, models=2, methods=1),
    "The same, one run of 17 frames": replace(NO_LUCK, models=2, methods=1, runs=(17,)),
    "The same, runs of 70, 25, 6, 2 and 1": replace(NO_LUCK, models=2, methods=1, runs=(70, 25, 6, 2, 1)),
    "The same, 78 photos": replace(NO_LUCK, models=2, methods=1, runs=PHOTOS),
    "No luck, 1 seed: 10 models, 4 methods": replace(NO_LUCK, models=10, methods=4),
}
POWER = {
    "24 frames correlated at 0.8, 3 seeds": BASE,
    "24 frames correlated at 0.4, 3 seeds": replace(BASE, correlation=0.4),
    "24 separate photos, 3 seeds": replace(BASE, runs=(1,) * 24),
    "78 separate photos, 3 seeds": replace(BASE, runs=PHOTOS),
    "78 separate photos, 3 seeds, 4 methods": replace(BASE, runs=PHOTOS, methods=4),
    "78 separate photos, 2 seeds": replace(BASE, runs=PHOTOS, seeds=2),
    "78 separate photos, 5 seeds": replace(BASE, runs=PHOTOS, seeds=5),
    "78 separate photos, 3 seeds, 4 methods, 3 models": replace(BASE, runs=PHOTOS, methods=4, models=3),
    "78 separate photos, 5 seeds, 4 methods, 3 models": replace(BASE, runs=PHOTOS, methods=4, models=3, seeds=5),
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
