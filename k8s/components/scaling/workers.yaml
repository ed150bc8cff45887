# By the ledger's backlog. A queue holds only wake-ups, so its length says nothing.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: snellen-inference}
spec:
  scaleTargetRef: {name: snellen-inference}
  minReplicaCount: 2
  maxReplicaCount: 8
  pollingInterval: 15
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: SNELLEN_DATABASE_URL
        query: select coalesce(sum(slots), 0)::int from backlog where queue = 'inference'
        targetQueryValue: "256"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: snellen-judging}
spec:
  scaleTargetRef: {name: snellen-judging}
  minReplicaCount: 2
  maxReplicaCount: 8
  pollingInterval: 15
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: SNELLEN_DATABASE_URL
        query: select coalesce(sum(slots), 0)::int from backlog where queue = 'judging'
        targetQueryValue: "256"
