{{- if not .Values.state.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "trainhub.claim" . }}
  {{- include "trainhub.metadata" . | nindent 2 }}
  annotations:
    # It holds the logs, and the id by which a reinstalled hub knows its pods and volumes.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote .Values.state.size }}}}
  {{- with .Values.state.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
