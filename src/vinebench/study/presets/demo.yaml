# A whole study in a few minutes, on a generated sample. It shows the workflow, and says nothing about real images.
data: sample
models:
  - fpn:mobilenetv3_large_100
  - linknet:resnet18
  - contextnet
labelsets: first
recipe:
  steps: 100
  crop: 128
  lr: 4.0e-3
