# How many steps a start saves. Run label_curve.yaml first, and give its `plain` trial on 16 labels to --start-from.
models: [contextnet]
methods: [plain]
labelsets: first
recipe: {steps: [125, 250], batch_size: 8, crop: 192, lr: 0.005, optimiser: adamw}
time_inference: false
