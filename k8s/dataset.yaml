# A volume for your dataset, and a pod through which to fill it:
#   kubectl -n vinebench cp ./my-dataset dataset-upload:/dataset/my-dataset
#   kubectl -n vinebench delete pod dataset-upload
# Then install the chart with --set dataset.existingClaim=dataset,dataset.path=my-dataset.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dataset
  namespace: vinebench
spec:
  # Where the cluster has no default StorageClass, as on EKS, add `storageClassName` here.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: dataset-upload
  namespace: vinebench
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: upload
      image: debian:12.11-slim
      command: [sleep, 1d]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: 100m, memory: 64Mi}
      volumeMounts:
        - {name: dataset, mountPath: /dataset}
  volumes:
    - name: dataset
      persistentVolumeClaim: {claimName: dataset}
