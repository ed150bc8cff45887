apiVersion: 1
providers:
  - {name: snellen, folder: Snellen, type: file, options: {path: /etc/grafana/dashboards}}
