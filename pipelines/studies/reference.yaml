# The study whose scores are in results/: `quick`, with three more students and the other methods.
extends: quick
models:
  - linknet:resnet18.tv_in1k
  - bisenet:resnet18.tv_in1k
  - linknet:mobilenetv3_large_100
  - {name: contextnet, recipe: {lr: 0.005}}
methods: [plain, pseudolabel, distillation, model_distillation, consistency]
