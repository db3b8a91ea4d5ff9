# One large model, trained for under an hour per label set on two CPU cores. It compares nothing.
models: [dpt:dinov2_base]
methods: [plain]
recipe:
  steps: 2000
  crop: 280
  magnify: 1.25
  tile: 400
  freeze: 0.5
  refit: 0.3
