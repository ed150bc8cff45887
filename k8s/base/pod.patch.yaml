apiVersion: apps/v1
kind: Deployment
metadata: {name: each}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be variables that start with SNELLEN_
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: snellen
          image: snellen
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
          envFrom: [{configMapRef: {name: snellen-settings}}]
          env:
            - name: SNELLEN_DATABASE_URL
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_DATABASE_URL}}
            - name: SNELLEN_BROKER_URL
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_BROKER_URL}}
            - name: SNELLEN_SECRET_KEYS
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_SECRET_KEYS}}
            - name: SNELLEN_INTERNAL_KEY
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_INTERNAL_KEY}}
