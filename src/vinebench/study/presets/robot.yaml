# Small, fast networks that learn from a large teacher, each beside its own `plain`.
# Then: vinebench export robot --max-latency-ms 20 -o model
teachers:
  - name: dpt:dinov2_small
    recipe: {length: 3, batch_size: 4, crop: 280, magnify: 1.25, freeze: 0.5}
models:
  - linknet:resnet18.tv_in1k
  - name: contextnet
    recipe: {length: 5, crop: 192, lr: 0.005}
methods: [plain, distillation]
labelsets: first
recipe:
  length: 9
  batch_size: 8
  crop: 160
  unlabelled_share: 0.75
