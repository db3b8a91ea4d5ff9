{{- $name := include "vinebench.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vinebench.metadata" (list . "dashboard") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "vinebench.selector" (list . "dashboard") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vinebench.selector" (list . "dashboard") | nindent 8 }}
      {{- if .Values.ingress.host }}
      annotations:
        checksum/login: {{ tpl (.Files.Get "files/nginx.conf") . | sha256sum | quote }}
      {{- end }}
    spec:
      {{- include "vinebench.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}-dashboard
      automountServiceAccountToken: false
      containers:
        - name: dashboard
          {{- include "vinebench.container" (list . "dashboard") | nindent 10 }}
          resources: {{- toYaml .Values.dashboard.resources | nindent 12 }}
          # It has no login, so it stays on the pod's loopback: only `kubectl port-forward` and nginx reach it there.
          command: [vinebench, dashboard, --host=127.0.0.1, --port=8501]
          env:
            {{- include "vinebench.storeEnv" (list . "reader") | nindent 12 }}
          readinessProbe:
            exec:
              command: [python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8501/_stcore/health')"]
            timeoutSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
        - name: exporter
          {{- include "vinebench.container" (list . "dashboard") | nindent 10 }}
          resources: {{- toYaml .Values.monitoring.resources | nindent 12 }}
          command: [vinebench, metrics, --host=0.0.0.0, --port=9464, --interval={{ .Values.monitoring.intervalSeconds }}]
          env:
            {{- include "vinebench.storeEnv" (list . "reader") | nindent 12 }}
          ports:
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
        {{- if .Values.ingress.host }}
        - name: login
          {{- include "vinebench.container" (list . "nginx") | nindent 10 }}
          {{- include "vinebench.smallResources" . | nindent 10 }}
          command:
            - sh
            - -c
            - |
              test -n "$PASSWORD" || { echo "The secret's password is empty." >&2; exit 2; }
              printf 'vinebench:{PLAIN}%s\n' "$PASSWORD" > /tmp/users
              exec nginx -e stderr -c /config/nginx.conf
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "vinebench.loginSecret" . | quote }}, key: password}
          ports:
            - {name: login, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: login}
          volumeMounts:
            - {name: login-config, mountPath: /config, readOnly: true}
            - {name: login-tmp, mountPath: /tmp}
        {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if .Values.ingress.host }}
        - name: login-config
          configMap: {name: {{ $name }}-login}
        - name: login-tmp
          emptyDir: {medium: Memory}
        {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "vinebench.metadata" (list . "dashboard") | nindent 2 }}
  {{- with .Values.dashboard.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vinebench.metadata" (list . "metrics") | nindent 2 }}
spec:
  selector:
    {{- include "vinebench.selector" (list . "dashboard") | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
