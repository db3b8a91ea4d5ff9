models: [boxnet.Tiny]
methods: [plain, pseudolabel]
pretrained: false
recipe: {steps: 40, batch_size: 4, crop: 32, lr: 0.03, validations: 2}
