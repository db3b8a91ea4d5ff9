# Small, fast networks that learn from a large teacher, each beside its own `plain`.
# Then: vinebench export robot --max-latency-ms 20 -o model
teachers:
  - name: dpt:dinov2_small
    recipe: {length: 2.5, batch_size: 4, crop: 252, magnify: 1.75, freeze: 0.5}
models:
  - linknet:resnet18.tv_in1k
  - name: contextnet
    recipe: {length: 5, lr: 0.005}
methods: [plain, distillation]
labelsets: first
recipe:
  length: 8
  batch_size: 8
  crop: 192
  unlabelled_share: 0.75
