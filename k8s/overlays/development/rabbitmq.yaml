apiVersion: v1
kind: Service
metadata: {name: rabbitmq}
spec: {selector: {app: rabbitmq}, ports: [{port: 5672}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: rabbitmq}
spec:
  podSelector: {matchLabels: {app: rabbitmq}}
  ingress: [{from: [{podSelector: {matchLabels: {app: snellen}}}], ports: [{port: 5672}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rabbitmq}
spec:
  serviceName: rabbitmq
  selector: {matchLabels: {app: rabbitmq}}
  template:
    metadata: {labels: {app: rabbitmq}}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: rabbitmq
          image: rabbitmq:4.1
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}
          readinessProbe: {tcpSocket: {port: 5672}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - {name: RABBITMQ_DEFAULT_USER, value: snellen}
            - name: RABBITMQ_DEFAULT_PASS
              valueFrom: {secretKeyRef: {name: snellen, key: RABBITMQ_DEFAULT_PASS}}
