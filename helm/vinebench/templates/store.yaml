{{- if not .Values.store.url }}
{{- $name := include "vinebench.name" . }}
{{- $identities := list }}
{{- range $role, $actions := dict "writer" (list "Read" "List" "Write") "reader" (list "Read" "List") }}
{{- $key := include "vinebench.generated" (list $ $role "AWS_SECRET_ACCESS_KEY") }}
{{- $credentials := list (dict "accessKey" $role "secretKey" $key) }}
{{- $identities = append $identities (dict "name" $role "credentials" $credentials "actions" $actions) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "vinebench.metadata" (list $ $role) | nindent 2 }}
data:
  AWS_ACCESS_KEY_ID: {{ b64enc $role }}
  AWS_SECRET_ACCESS_KEY: {{ b64enc $key }}
---
{{- end }}
{{- $config := dict "identities" $identities | toJson }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "vinebench.metadata" (list . "store") | nindent 2 }}
data:
  s3.json: {{ b64enc $config }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "vinebench.metadata" (list . "store") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.seaweedfs.storageClass }}
  storageClassName: {{ eq . "-" | ternary "" . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.seaweedfs.size }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vinebench.metadata" (list . "store") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "vinebench.selector" (list . "store") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vinebench.selector" (list . "store") | nindent 8 }}
      annotations:
        checksum/identities: {{ sha256sum $config | quote }}
    spec:
      {{- include "vinebench.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: {fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: seaweedfs
          {{- include "vinebench.container" (list . "seaweedfs") | nindent 10 }}
          resources: {{- toYaml .Values.seaweedfs.resources | nindent 12 }}
          workingDir: /data
          command:
            - weed
            - server
            - -dir=/data
            # The filer and the volume server ask for no credentials, so they stay on the pod's loopback.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port=8333
            - -s3.port.iceberg=0
            - -s3.iam=false
            - -s3.config=/config/s3.json
            - -master.peers=none
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=256
            - -volume.max=0
            - -volume.preStopSeconds=0
          lifecycle:
            postStart:
              exec:
                # The pod is not ready before this ends. `weed shell` exits with 0 after an error too.
                command:
                  - sh
                  - -c
                  - |
                    ask() { echo "$1" | weed shell -master=127.0.0.1:9333; }
                    until ask s3.bucket.list | grep -qw vinebench; do
                      ask "s3.bucket.create -name vinebench"
                      sleep 1
                    done
          ports:
            - {name: s3, containerPort: 8333}
          readinessProbe:
            httpGet: {path: /healthz, port: s3}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ $name }}-store}
        - name: config
          secret: {secretName: {{ $name }}-store}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vinebench.metadata" (list . "store") | nindent 2 }}
spec:
  selector:
    {{- include "vinebench.selector" (list . "store") | nindent 4 }}
  ports:
    - {name: s3, port: 8333, targetPort: s3}
{{- end }}
