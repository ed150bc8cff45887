apiVersion: batch/v1
kind: CronJob
metadata: {name: snellen-prune}
spec:
  suspend: true  # it deletes for good, so choose the days first
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: snellen, role: prune}}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false  # they would be variables that start with SNELLEN_
          securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: snellen
              image: snellen
              args: [prune, --older-than, "180", --yes]
              resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              env:
                - name: SNELLEN_DATABASE_URL
                  valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_DATABASE_URL}}
