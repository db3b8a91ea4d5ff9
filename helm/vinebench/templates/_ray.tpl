{{/* The RayCluster's spec, without its workers. The operator writes the commands and adds the token and the probes. */}}
{{- define "vinebench.rayHead" -}}
{{- $name := include "vinebench.name" . -}}
rayVersion: {{ .Values.ray.version | quote }}
authOptions:
  mode: token
  secretName: {{ include "vinebench.raySecret" . | quote }}
enableInTreeAutoscaling: true
autoscalerOptions:
  version: v2
  idleTimeoutSeconds: {{ .Values.workers.idleSeconds | int }}
  imagePullPolicy: {{ .Values.images.pullPolicy }}
  securityContext:
    {{- include "vinebench.restricted" . | nindent 4 }}
headGroupSpec:
  rayStartParams:
    num-cpus: "0"
    num-gpus: "0"
    dashboard-host: 0.0.0.0
    object-store-memory: "200000000" {{- /* Data goes through the store, not through Ray. */}}
  template:
    metadata:
      labels:
        {{- include "vinebench.selector" (list . "head") | nindent 8 }}
      {{- include "vinebench.neverEvict" . | nindent 6 }}
    spec:
      {{- include "vinebench.pod" . | nindent 6 }}
      {{- include "vinebench.rayNode" (list . .Values.head) | nindent 6 }}
      {{- if not .Values.store.url }}
      initContainers:
        - name: wait-for-store
          {{- include "vinebench.container" (list . "trainer") | nindent 10 }}
          {{- include "vinebench.smallResources" . | nindent 10 }}
          command: [bash, -c, "until (: < /dev/tcp/{{ $name }}-store/8333); do sleep 1; done"]
      {{- end }}
      containers:
        - name: ray
          {{- include "vinebench.container" (list . "trainer") | nindent 10 }}
          resources:
            requests: {cpu: {{ .Values.head.cpus | quote }}, memory: {{ .Values.head.memory }}}
            limits: {cpu: {{ .Values.head.cpus | quote }}, memory: {{ .Values.head.memory }}}
          ports:
            - {name: gcs-server, containerPort: 6379}
            - {name: dashboard, containerPort: 8265}
          env:
            - name: VINEBENCH_STUDY
              value: {{ empty .Values.study.file | ternary .Values.study.preset (printf "/study/%s.yaml" .Values.study.name) }}
            - name: VINEBENCH_WORKER_GPUS {{- /* A study is planned for its workers before the first one is up. */}}
              value: {{ .Values.workers.gpus | quote }}
            {{- if .Values.dataset.existingClaim }}
            - name: VINEBENCH_DATA
              value: {{ printf "/dataset/%s" .Values.dataset.path | clean | quote }}
            {{- end }}
            {{- include "vinebench.rayEnv" . | nindent 12 }}
          {{- if or .Values.study.file .Values.dataset.existingClaim }}
          volumeMounts:
            {{- if .Values.study.file }}
            - {name: study, mountPath: /study, readOnly: true}
            {{- end }}
            {{- if .Values.dataset.existingClaim }}
            - {name: dataset, mountPath: /dataset, readOnly: true}
            {{- end }}
      volumes:
        {{- if .Values.study.file }}
        - name: study
          configMap: {name: {{ $name }}-study}
        {{- end }}
        {{- with .Values.dataset.existingClaim }}
        - name: dataset
          persistentVolumeClaim: {claimName: {{ . | quote }}, readOnly: true}
        {{- end }}
          {{- end }}
{{- end }}

{{/* One group, because the driver takes all workers to be alike. */}}
{{- define "vinebench.rayWorkers" -}}
{{- $workers := .Values.workers -}}
- groupName: workers
  replicas: {{ $workers.min | int }}
  minReplicas: {{ $workers.min | int }}
  maxReplicas: {{ $workers.max | int }}
  rayStartParams:
    object-store-memory: "200000000"
  template:
    metadata:
      labels:
        {{- include "vinebench.selector" (list . "worker") | nindent 8 }}
      {{- include "vinebench.neverEvict" . | nindent 6 }}
    spec:
      {{- include "vinebench.pod" . | nindent 6 }}
      {{- include "vinebench.rayNode" (list . $workers) | nindent 6 }}
      automountServiceAccountToken: false {{- /* The account may scale the cluster, which is the head's job. */}}
      {{- with $workers.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      containers:
        - name: ray
          {{- include "vinebench.container" (list . "trainer") | nindent 10 }}
          resources:
            {{- range list "requests" "limits" }}
            {{ . }}:
              cpu: {{ $workers.cpus | quote }}
              memory: {{ $workers.memory }}
              {{- with $workers.gpus }}
              nvidia.com/gpu: {{ . | quote }}
              {{- end }}
            {{- end }}
          env:
            {{- include "vinebench.rayEnv" . | nindent 12 }}
{{- end }}

{{/* Takes (list $ .Values.head) or (list $ .Values.workers). */}}
{{- define "vinebench.rayNode" -}}
serviceAccountName: {{ include "vinebench.name" (first .) }}-ray
{{- with (last .).nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with (last .).tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "vinebench.rayEnv" -}}
{{ include "vinebench.storeEnv" (list . "writer") }}
{{- with .Values.ray.env }}
{{ toYaml . }}
{{- end }}
{{- end }}
