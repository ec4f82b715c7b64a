apiVersion: v1
kind: Service
metadata:
  name: {{ include "trainhub.name" . }}
  {{- include "trainhub.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "trainhub.selector" . | nindent 4 }}
  # A hub that misses a probe may still serve, and no other hub could step in.
  publishNotReadyAddresses: true
  ports:
    - {name: hub, port: {{ int .Values.settings.server.port }}, targetPort: hub}
    - {name: notebooks, port: {{ include "trainhub.notebookPort" . }}, targetPort: notebooks}
