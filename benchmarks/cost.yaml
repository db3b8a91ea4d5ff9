# The default recipe on the network of baseline.py. Like that, each trial has both cores.
models: [deeplabv3plus:resnext50_32x4d]
methods: [plain]
labelsets: [BLDO]
seeds: [0, 1, 2]
resources: {cpus: 2}
time_inference: false
