# The site's shared folders: datasets/, and user/<uid>/<tid>/results/.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: site-storage
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
