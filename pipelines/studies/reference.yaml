# The study whose scores are in results/: ten small models, with every method on BLDO and `plain` on OSO.
models:
  - {name: "dpt:dinov2_small", recipe: {freeze: 0.5, crop: 252}}
  - fpn:convnext_atto
  - {name: "deeplabv3plus:resnet18.tv_in1k", recipe: {encoder_lr: 0.15}}
  - {name: "pan:resnet18.tv_in1k", recipe: {encoder_lr: 0.15}}
  - {name: "bisenet:resnet18.tv_in1k", recipe: {encoder_lr: 0.15}}
  - {name: "pspnet:resnet18.tv_in1k", recipe: {encoder_lr: 0.15}}
  - pan:mobilenetv3_large_100
  - {name: lednet, recipe: {lr: 0.005}}
  - {name: fpenet, recipe: {lr: 0.005}}
  - {name: contextnet, recipe: {lr: 0.005}}
labelsets: [BLDO, OSO]
plain_only: [OSO]
recipe: {steps: 300, crop: 256, validations: 2}
