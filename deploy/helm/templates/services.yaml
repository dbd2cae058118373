{{- $_ := include "handrail.host" . }}
{{- /* With a default, an upgrade that forgot the file would silently drop every policy. */}}
{{- if not (hasKey .Values.files "handrail.toml") }}
{{- fail `Give your file, with --set-file 'files.handrail\.toml=handrail.toml'` }}
{{- end }}
{{- $rest := dict
  "HANDRAIL_CONFIG" "/etc/handrail/handrail.toml"
  "HANDRAIL_PROXY_URL" (trimSuffix "/" .Values.publicUrl) }}
{{- $wiring := dict
  "gateway" dict
  "review" (merge (dict "HANDRAIL_TOOLS_INTERNAL_URL" (printf "http://%s-tools:8007" .Release.Name)) $rest)
  "tools" (merge (dict "HANDRAIL_REVIEW_URL" (printf "http://%s-review:8006" .Release.Name)) $rest) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-files
  labels: {{- include "handrail.labels" . | nindent 4 }}
data: {{ toJson .Values.files }}

{{- range $name, $port := dict "gateway" 8001 "review" 8006 "tools" 8007 }}
{{- $own := get $.Values $name }}
{{- $readsFiles := ne $name "gateway" }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "handrail.labels" $) $name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: http, port: {{ $port }}, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels:
    {{- $labels | nindent 4 }}
    handrail/build: {{ include "handrail.build" $ | quote }}
spec:
  replicas: {{ $own.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      {{- if $readsFiles }}
      annotations:
        handrail/files: {{ toJson $.Values.files | sha256sum | quote }}
      {{- end }}
    spec:
      {{- include "handrail.pod" $ | nindent 6 }}
      # The pause before SIGTERM, and then longer than HANDRAIL_DRAIN_TIMEOUT.
      terminationGracePeriodSeconds: 40
      containers:
        - name: {{ $name }}
          image: {{ include "handrail.image" $ | quote }}
          args: [serve, {{ $name }}, --host, 0.0.0.0, --port, "{{ $port }}"]
          ports: [{name: http, containerPort: {{ $port }}}]
          # Never as files, which a tool could read. Nor a `command`, which would replace the init.
          envFrom: [{secretRef: {name: {{ $own.secret | quote }}}}]
          env:
            {{- range $key, $value := mergeOverwrite dict (get $wiring $name) ($.Values.settings | default dict) ($own.settings | default dict) }}
            {{- /* Helm would print a large number as 1e+06, and Kubernetes expands $(NAME). */}}
            - name: {{ $key | quote }}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Until the ingress has heard that this pod is leaving.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {{ toJson $own.resources }}
          {{- include "handrail.confined" $ | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $readsFiles }}
            - {name: files, mountPath: /etc/handrail, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $readsFiles }}
        - {name: files, configMap: {name: {{ $.Release.Name }}-files}}
        {{- end }}
{{- end }}
