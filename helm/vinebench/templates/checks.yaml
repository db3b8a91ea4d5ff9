{{- /* Mistakes that the values schema cannot see, or cannot explain. */}}
{{- $store := .Values.store }}

{{- /* A lookup finds nothing under `helm template`, which has no cluster to check. */}}
{{- if lookup "v1" "ServiceAccount" .Release.Namespace "" }}
  {{- if not (.Capabilities.APIVersions.Has "ray.io/v1") }}
    {{- fail "The KubeRay operator is not installed. Install version 1.7 first: see docs/cluster.md." }}
  {{- end }}
  {{- if and .Values.monitoring.enabled (not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}
    {{- fail "monitoring.enabled needs the Prometheus operator. Install it, or set monitoring.enabled=false." }}
  {{- end }}
  {{- $claim := printf "%s-store" (include "vinebench.name" .) }}
  {{- if not (or $store.url .Values.seaweedfs.storageClass (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $claim)) }}
    {{- $names := list }}
    {{- $hasDefault := false }}
    {{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
      {{- $names = append $names .metadata.name }}
      {{- range $key, $value := .metadata.annotations }}
        {{- $hasDefault = or $hasDefault (and (hasSuffix "/is-default-class" $key) (eq $value "true")) }}
      {{- end }}
    {{- end }}
    {{- if not $hasDefault }}
      {{- fail (printf "The cluster has no default StorageClass, so the store would never get its volume. Name one in seaweedfs.storageClass (the cluster has: %s), or use a bucket with store.url." (join ", " $names | default "none")) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if not (regexMatch "^[a-z][a-z0-9-]{0,39}$" (include "vinebench.name" .)) }}
  {{- fail "KubeRay needs short names. Give the release up to 30 letters, digits and hyphens, with a letter first." }}
{{- end }}
{{- if gt (int .Values.workers.min) (int .Values.workers.max) }}
  {{- fail "workers.min is above workers.max. Lower the one or raise the other." }}
{{- end }}
{{- if and (not $store.url) (or $store.endpoint $store.existingSecret $store.existingReadOnlySecret) }}
  {{- fail "An external store also needs store.url, as s3://bucket/prefix." }}
{{- end }}
{{- if and $store.existingSecret (not $store.existingReadOnlySecret) (not .Values.dashboard.serviceAccountAnnotations) }}
  {{- fail "The dashboard is not given credentials that can write. Set store.existingReadOnlySecret too." }}
{{- end }}
{{- if and (ne (clean .Values.dataset.path) ".") (not .Values.dataset.existingClaim) }}
  {{- fail "dataset.path is a path on a volume. Name the volume's claim in dataset.existingClaim." }}
{{- end }}
{{- if and .Values.study.file (not (contains ":" .Values.study.file)) }}
  {{- fail "study.file takes the file's text, not its name. Use --set-file study.file=PATH." }}
{{- end }}
{{- if ne (empty .Values.ingress.host) (empty .Values.ingress.tlsSecret) }}
  {{- fail "An ingress needs both ingress.host and ingress.tlsSecret: without TLS, its password would travel in the clear." }}
{{- end }}
