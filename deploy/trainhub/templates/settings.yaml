apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trainhub.name" . }}
  {{- include "trainhub.metadata" . | nindent 2 }}
data:
  hub.toml: |
    {{- include "trainhub.config" . | trim | nindent 4 }}
