apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-gateway}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: gateway}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-jobs}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: jobs}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-rubrics}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: rubrics}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-inference}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: inference}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-judging}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: judging}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-scoring}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: scoring}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-arena}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: arena}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: snellen-hosted}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: snellen, role: hosted}}}
