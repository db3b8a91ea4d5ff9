#!/bin/sh
# Wrote the store, the export and the expected outputs in this folder. Run it here, with the `vinebench` and the
# `tests` package of commit 7951c7a, which released format 1. A later version must never write them again.
set -eu
python -c 'import pathlib, tests.shapes as s; s.write_shapes(pathlib.Path("shapes"), train=3, unlabeled=2)'
export VINEBENCH_STORE=store
vinebench run released.yaml --data shapes
vinebench results released --format json > results.json
vinebench export released -o export
vinebench predict export shapes/test/images -o predicted --runtime onnx
rm export/*.whl predicted/.vinebench-predict
