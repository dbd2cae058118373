{{- if .Values.ingress.enabled }}
# It has no pods. /metrics needs no sign-in, and an Ingress has no other way to refuse a path.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nowhere
  labels: {{- include "handrail.labels" . | nindent 4 }}
spec:
  ports: [{name: http, port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "handrail.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls: [{hosts: [{{ include "handrail.host" $ | quote }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ include "handrail.host" . | quote }}
      http:
        paths:
          {{- range list
            (list "/metrics" "nowhere")
            (list "/ws" "gateway")
            (list "/handrail.js" "gateway")
            (list "/asyncapi.json" "gateway")
            (list "/api/tools" "tools")
            (list "/mcp" "tools")
            (list "/.well-known/oauth-protected-resource" "tools")
            (list "/" "review") }}
          - path: {{ first . }}
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}-{{ last . }}, port: {name: http}}}
          {{- end }}
{{- end }}
