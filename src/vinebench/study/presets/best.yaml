# One large model, trained for long: under an hour per vineyard label set on two CPU cores. It compares nothing.
models: [dpt:dinov2_base]
methods: [plain]
recipe:
  length: 5.7
  crop: 280
  magnify: 1.25
  tile: 400
  freeze: 0.5
  refit: 0.3
