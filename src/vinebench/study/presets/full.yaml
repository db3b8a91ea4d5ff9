# The paper's 23 models and newer ones, with every method and label set, on the default protocol. For GPUs.
models:
  - deeplabv3plus:efficientnet_b3
  - deeplabv3plus:resnet50
  - deeplabv3plus:resnext50_32x4d
  - manet:efficientnet_b3
  - manet:resnest50d
  - manet:resnet50
  - unet:efficientnet_b3
  - unet:resnest50d
  - unet:resnet50
  - unetplusplus:efficientnet_b3
  - unetplusplus:resnest50d
  - unetplusplus:resnet50
  - pan:efficientnet_b3
  - pan:resnet50
  - bisenet:resnet18
  - bisenet:resnet34
  - denseaspp:resnet101
  - ocnet:resnet50
  - hrnet:hrnet_w30
  - cgnet
  - contextnet
  - fpenet
  - lednet
  - segformer:resnet50
  - upernet:resnet50
  - {name: "dpt:dinov2_small", recipe: {freeze: 0.5}}
  - {name: "dpt:dinov2_base", recipe: {freeze: 0.5}}
recipe:
  batch_size: 8
  crop: 448
  validations: 5
