# Small networks, trained for long. Then: vinebench export robot --max-latency-ms 40 -o model
models:
  - deeplabv3plus:resnet18.tv_in1k
  - linknet:resnet18.tv_in1k
methods: [plain]
labelsets: first
recipe: {steps: 1500, crop: 256, encoder_lr: 0.15, refit: 0.3}
