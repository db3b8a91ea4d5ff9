# One small model's score against the number of labelled images.
models: [contextnet]
methods: [plain, pseudolabel]
labelsets: first
labels: [4, 8, 16, all]
recipe: {steps: 1000, batch_size: 8, crop: 192, lr: 0.005, optimiser: adamw}
time_inference: false
