# Caps what studies can take from a shared cluster, whatever the chart's values say. It admits the 16 workers of
# values-gpu.yaml, the chart's other pods, and the volume and pod of dataset.yaml. To allow fewer workers, lower the
# number of GPUs, and workers.max with it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: vinebench
  namespace: vinebench
spec:
  hard:
    requests.nvidia.com/gpu: "16"
    requests.cpu: "120"
    requests.memory: 440Gi
    requests.storage: 600Gi
