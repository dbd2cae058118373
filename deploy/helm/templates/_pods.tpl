{{- define "handrail.image" -}}
{{ required "Set `image` to one that you built from deploy/Dockerfile" .Values.image }}
{{- end }}

{{- define "handrail.build" -}}
{{ .Values.handrailVersion | default .Values.image | toString | sha256sum | trunc 16 }}
{{- end }}

{{- define "handrail.host" -}}
{{- if not (regexMatch "^https?://[^/:?#@ ]+(:[0-9]+)?/?$" .Values.publicUrl) }}
{{- fail "Set `publicUrl` to an address with no path, such as https://handrail.example.org" }}
{{- end -}}
{{ (urlParse .Values.publicUrl).hostname | lower }}
{{- end }}

{{- define "handrail.labels" -}}
app.kubernetes.io/name: handrail
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "handrail.pod" -}}
automountServiceAccountToken: false
# Otherwise each Service adds variables such as HANDRAIL_REVIEW_PORT.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "handrail.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
