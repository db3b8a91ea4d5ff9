# A first answer in under half an hour on two CPU cores: a strong encoder, and a small network that it can teach.
models:
  - {name: "dpt:dinov2_small", recipe: {freeze: 0.5}}
  - fpn:resnet18
methods: [plain, pseudolabel, distillation, model_distillation]
labelsets: first
recipe:
  steps_per_image: 5
  crop: 224
  image_side: 448
