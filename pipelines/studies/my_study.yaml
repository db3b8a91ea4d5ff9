# Copy this beside your dataset, edit it, and run: vinebench run my_study.yaml
data: my-export # relative to this file
teachers: # trained `plain`, to label the unlabelled images for the models
  - {name: "dpt:dinov2_small", recipe: {freeze: 0.5}}
models:
  - linknet:resnet18
  - fpn:mobilenetv3_large_100
  - contextnet
methods: [plain, distillation]
seeds: [0, 1, 2]
# folds: 5                      # choose on every labelled image, for six times the training
# labels: [8, 16, all]          # would more labels help?
# recipe: {lr: [0.001, 0.004]}  # compare settings
