# A whole study in a few minutes, on a generated sample. It shows the workflow, and says nothing about real images.
data: sample
teachers:
  - name: dpt:dinov2_small
    recipe: {steps: 150, batch_size: 4, crop: 112, tile: 256, freeze: 0.5}
models:
  - name: contextnet
    recipe: {lr: 0.01}
methods: [plain, distillation]
labelsets: first
seeds: [0, 1, 2]
recipe:
  steps: 500
  batch_size: 8
  crop: 96
