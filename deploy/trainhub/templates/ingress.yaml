{{- with .Values.ingress }}
{{- if .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "trainhub.name" $ }}
  {{- include "trainhub.metadata" $ | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {secretName: {{ quote .tlsSecret }}, hosts: {{ list .host .notebookHost | compact | toJson }}}
  {{- end }}
  rules:
    {{- range $port, $host := dict "hub" .host "notebooks" .notebookHost }}
    {{- if $host }}
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "trainhub.name" $ }}, port: {name: {{ $port }}}}}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
