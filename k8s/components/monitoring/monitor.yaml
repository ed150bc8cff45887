apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: snellen}
spec:
  selector: {matchLabels: {app: snellen}}
  jobLabel: app
  podMetricsEndpoints: [{port: metrics, path: /metrics, interval: 15s}]
