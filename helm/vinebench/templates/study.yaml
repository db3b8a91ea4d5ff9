{{- if .Values.study.file }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vinebench.metadata" (list . "study") | nindent 2 }}
binaryData: {{- /* Byte for byte, whatever its encoding and line ends. */}}
  {{ .Values.study.name }}.yaml: {{ .Values.study.file | b64enc | quote }}
{{- end }}
{{- if .Values.study.start }}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: {{ include "vinebench.cluster" . }}
  {{- include "vinebench.placement" (list . "submitter") | nindent 2 }}
spec:
  entrypoint: pipelines/full_study.py
  clusterSelector:
    ray.io/cluster: {{ include "vinebench.cluster" . }}
  submitterPodTemplate:
    metadata:
      labels:
        {{- include "vinebench.selector" (list . "submitter") | nindent 8 }}
      {{- include "vinebench.neverEvict" . | nindent 6 }}
    spec:
      {{- include "vinebench.pod" . | nindent 6 }}
      {{- include "vinebench.rayNode" (list . .Values.head) | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: submitter
          {{- include "vinebench.container" (list . "trainer") | nindent 10 }}
          {{- include "vinebench.smallResources" . | nindent 10 }}
{{- end }}
