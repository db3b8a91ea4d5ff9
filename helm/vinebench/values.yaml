images:
  # No image of vinebench is published. These are the names that the Dockerfiles and cluster/minikube.sh give them:
  # on another cluster, push them to your registry and name them here.
  trainer: vinebench-trainer:0.1.0
  dashboard: vinebench-dashboard:0.1.0
  # The bundled store.
  seaweedfs: chrislusf/seaweedfs:4.18
  # Asks for the password, if there is an ingress.
  nginx: nginx:1.28.0-alpine
  pullPolicy: IfNotPresent
  # Names of image pull secrets.
  pullSecrets: []

study:
  # What `ray job submit pipelines/full_study.py` runs when it is given no study.
  preset: full
  # The text of a study file to run in its place: --set-file study.file=mine.yaml
  file: ""
  # The name of that study in the store, unless the file gives one.
  name: study
  # Start the study with a RayJob, and start it again when an upgrade replaces the Ray cluster.
  start: false

dataset:
  # A PersistentVolumeClaim with your dataset, mounted read-only on the head. Workers get the data from the store.
  # Without one, the study's built-in dataset is used.
  existingClaim: ""
  # The dataset's folder or dataset.yaml, relative to the root of the volume.
  path: .

ray:
  # The version of Ray in the trainer image.
  version: 2.61.0
  # A secret with Ray's token under the key auth_token. Without one, a token is generated.
  existingSecret: ""
  # More variables for the head and the workers, such as HF_TOKEN or HTTPS_PROXY, as in a container's `env`.
  env: []
  # For a workload identity that may read and write the store.
  serviceAccountAnnotations: {}

head:
  # It runs no trials. The driver audits the dataset here, and builds each model once.
  cpus: 2
  memory: 8Gi
  nodeSelector: {}
  tolerations: []

workers:
  # The autoscaler adds workers while trials wait, and removes those that have been idle.
  min: 0
  max: 4
  idleSeconds: 300
  # Of each worker. With no GPU, trials train on the CPU, and each takes 4 GB unless the study says otherwise.
  # A node keeps some of its cores and memory for itself: these values fit a machine with 4 cores and 16 GiB.
  gpus: 1
  cpus: 3
  memory: 12Gi
  # Some clusters give GPUs only to pods of the runtime class `nvidia`.
  runtimeClassName: ""
  # The GPU request already picks the nodes. Name only labels of the node group: one that a node gets after it has
  # booted, such as nvidia.com/gpu.present, keeps an autoscaler from adding the first node.
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

store:
  # s3://bucket/prefix of an existing bucket. Without it, the chart runs SeaweedFS.
  url: ""
  # Leave it empty for AWS.
  endpoint: ""
  region: us-east-1
  # Secrets with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: one that may write, for Ray, and one that may
  # only read and list, for the dashboard. Leave them empty to use a workload identity.
  existingSecret: ""
  existingReadOnlySecret: ""

seaweedfs:
  # The volume outlives `helm uninstall`, and the next install of the same name takes it over.
  size: 100Gi
  # Empty takes the cluster's default, and a new EKS cluster has none. "-" takes a volume that has no class.
  storageClass: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}

dashboard:
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  # For a workload identity that may read the store.
  serviceAccountAnnotations: {}

ingress:
  # Publishes the dashboard at this host name, over TLS and behind a password. Ray and the store are never published.
  host: ""
  # A TLS secret for that name. Required with a host.
  tlsSecret: ""
  className: ""
  annotations: {}
  # A secret with the password of the user `vinebench` under the key password. Without one, a password is generated.
  existingSecret: ""

monitoring:
  # Adds a ServiceMonitor, alert rules and a Grafana dashboard. It needs the Prometheus operator.
  enabled: false
  # The labels by which your Prometheus selects them, such as `release: kube-prometheus-stack`.
  labels: {}
  # The namespace of Prometheus, which the network policy lets in.
  namespace: monitoring
  # The exporter runs beside the dashboard in any case. It reads the store, and is scraped, this often.
  intervalSeconds: 15
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}

networkPolicy:
  # Refuses every incoming connection that vinebench does not need.
  enabled: true
  # The labels of the KubeRay operator's pod, which asks the head how a RayJob is doing.
  operatorLabels:
    app.kubernetes.io/name: kuberay-operator
