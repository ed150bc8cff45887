# Weights and compiled kernels, shared by the replicas.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: snellen-models}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 200Gi}}
