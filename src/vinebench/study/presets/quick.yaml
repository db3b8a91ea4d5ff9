# A first answer on a CPU: a strong teacher, and a small network with and without it.
teachers:
  - name: dpt:dinov2_small
    recipe: {length: 1.5, batch_size: 4, crop: 252, magnify: 1.75, freeze: 0.5}
models:
  - linknet:resnet18.tv_in1k
methods: [plain, distillation]
labelsets: first
recipe:
  length: 3
  batch_size: 8
  crop: 160
  unlabelled_share: 0.75
