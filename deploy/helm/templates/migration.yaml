{{- /* Helm runs this before it changes anything else: stop, back up, migrate, and only then start. */}}
{{- define "handrail.migration" -}}
name: {{ .Release.Name }}-migration
labels: {{- include "handrail.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "handrail.migration" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "handrail.migration" . | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ .Release.Name }}-gateway, {{ .Release.Name }}-review, {{ .Release.Name }}-tools]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "handrail.migration" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-migration}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}-migration, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "handrail.migration" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  # A second try would back up a database that the first had begun to migrate.
  backoffLimit: 0
  template:
    spec:
      {{- include "handrail.pod" . | nindent 6 }}
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}-migration
      initContainers:
        - name: stop
          image: {{ include "handrail.image" . | quote }}
          command: [python, -c, {{ .Files.Get "files/stop.py" | quote }}]
          args:
            - /var/run/cluster
            - {{ quote .Release.Namespace }}
            - {{ quote .Release.Name }}
            - {{ include "handrail.build" . | quote }}
          {{- include "handrail.confined" . | nindent 10 }}
          volumeMounts: [{name: cluster, mountPath: /var/run/cluster, readOnly: true}]
        {{- with .Values.migration.backup }}
        - {{ mergeOverwrite (include "handrail.confined" $ | fromYaml) (dict "name" "backup") . | toJson }}
        {{- end }}
      containers:
        - name: migrate
          image: {{ include "handrail.image" . | quote }}
          args: [migrate]
          envFrom: [{secretRef: {name: {{ quote .Values.migration.secret }}}}]
          {{- include "handrail.confined" . | nindent 10 }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes:
        - {name: tmp, emptyDir: {}}
        # Only the container that stops the services can speak to the cluster.
        - name: cluster
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
