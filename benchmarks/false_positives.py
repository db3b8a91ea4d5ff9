"""How often the verdict claims a difference that is not there: `python -m benchmarks.false_positives [STUDIES]`."""

import sys

from tests.reporting.nulls import Null

PLAIN = ("plain",)
NULLS = {
    "10 models that differ, 4 equal methods": Null(10, models_differ=True),
    "23 models that differ, 4 equal methods": Null(23, models_differ=True),
    "10 equal models, 4 equal methods, 2 label sets": Null(10, labelsets=("BLDO", "OSO")),
    "2 equal models, independent frames": Null(2, PLAIN, correlation=0),
    "2 equal models": Null(2, PLAIN),
    "2 equal models, frames correlated at 0.8": Null(2, PLAIN, correlation=0.8),
    "10 equal models, frames correlated at 0.8": Null(10, PLAIN, correlation=0.8),
}

if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 1000
    for name, null in NULLS.items():
        print(f"{null.false_claims(studies):6.1%}  {name}", flush=True)
