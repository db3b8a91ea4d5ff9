# Do the unlabelled images help one small model? Three seeds, each with a briefly trained teacher of its own.
teachers:
  - {name: "dpt:dinov2_small", recipe: {steps: 300, batch_size: 4, crop: 224, freeze: 0.5}}
models:
  - {name: contextnet, recipe: {steps: 2400, batch_size: 8, crop: 192, lr: 0.005, unlabelled_share: 0.75}}
recipe: {optimiser: adamw}
methods: [plain, distillation]
labelsets: first
seeds: [0, 1, 2]
time_inference: false
