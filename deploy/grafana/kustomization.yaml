# The dashboards as a ConfigMap, for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: snellen-dashboards
    files: [dashboards/service.json, dashboards/endpoints.json, dashboards/quality.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
