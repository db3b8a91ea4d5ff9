{{/* What every pod has. Takes $. */}}
{{- define "vinebench.pod" -}}
enableServiceLinks: false
{{- with .Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Keeps node autoscalers from evicting a pod to save a node. Ray's own autoscaler removes idle workers. */}}
{{- define "vinebench.neverEvict" -}}
annotations:
  cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
  karpenter.sh/do-not-disrupt: "true"
{{- end }}

{{- define "vinebench.restricted" -}}
runAsNonRoot: true
runAsUser: 1000
runAsGroup: 1000
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Takes (list $ image). The trainer's files stay writable: Ray, the datasets and the model hub write to its home. */}}
{{- define "vinebench.container" -}}
{{- $images := (first .).Values.images -}}
image: {{ get $images (last .) | quote }}
imagePullPolicy: {{ $images.pullPolicy }}
securityContext:
  {{- include "vinebench.restricted" . | nindent 2 }}
  readOnlyRootFilesystem: {{ ne (last .) "trainer" }}
{{- end }}

{{- define "vinebench.smallResources" -}}
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
{{- end }}

{{/* The variables that lead to the store. Takes (list $ "writer") or (list $ "reader"). */}}
{{- define "vinebench.storeEnv" -}}
{{- $name := include "vinebench.name" (first .) -}}
{{- $store := (first .).Values.store -}}
{{- $secret := eq (last .) "writer" | ternary $store.existingSecret $store.existingReadOnlySecret -}}
{{- $endpoint := $store.endpoint -}}
{{- if not $store.url -}}
  {{- $secret = printf "%s-%s" $name (last .) -}}
  {{- $endpoint = printf "http://%s-store:8333" $name -}}
{{- end -}}
- name: VINEBENCH_STORE
  value: {{ $store.url | default "s3://vinebench" | quote }}
- name: AWS_DEFAULT_REGION
  value: {{ $store.region | quote }}
{{- with $endpoint }}
- name: AWS_ENDPOINT_URL
  value: {{ . | quote }}
{{- end }}
{{- if $secret }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom:
    secretKeyRef: {name: {{ $secret | quote }}, key: {{ . }}}
{{- end }}
{{- end }}
{{- end }}
