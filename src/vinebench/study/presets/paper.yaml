# The study of Casado-García et al. (2022) as its authors ran it. It selects on the test set: use it only to compare
# with the publication.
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
methods: [plain, pseudolabel, distillation, model_distillation]
seeds: [2020]
recipe:
  base: paper
protocol: paper
select_by: pixel_accuracy
