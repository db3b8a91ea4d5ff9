# The default recipe, shortened, on the network of baseline.py. Like that, each trial has both cores.
models: [deeplabv3plus:resnext50_32x4d]
methods: [plain]
labelsets: [BLDO]
seeds: [0, 1, 2]
recipe: {length: 0.6, precision: [float32, auto]}
resources: {cpus: 2}
time_inference: false
