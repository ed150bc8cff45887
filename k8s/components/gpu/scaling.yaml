apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: snellen-qwen}
spec:
  scaleTargetRef: {name: snellen-qwen}
  minReplicaCount: 0
  maxReplicaCount: 4
  pollingInterval: 15
  cooldownPeriod: 900  # a start takes minutes
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: SNELLEN_DATABASE_URL
        query: select coalesce(sum(slots), 0)::int from backlog where queue = 'hosted.qwen'
        targetQueryValue: "256"
