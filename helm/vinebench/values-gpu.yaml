# Large studies, on one-GPU machines with 8 cores and 32 GiB.
head:
  memory: 11Gi
workers:
  max: 16
  # Several small trials share a GPU, and each needs cores and memory to feed it. The rest is the node's own.
  cpus: 7
  memory: 26Gi
seaweedfs:
  size: 500Gi
