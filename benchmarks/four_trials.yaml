# The short study that gpu.py times.
models:
  - deeplabv3plus:resnext50_32x4d
  - linknet:resnet18
  - bisenet:resnet18
  - {name: "dpt:dinov2_small", recipe: {freeze: 0.5}}
methods: [plain]
labelsets: first
recipe: {steps: 1000, batch_size: 8, crop: 448}
time_inference: false
