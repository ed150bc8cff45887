apiVersion: apps/v1
kind: Deployment
metadata: {name: snellen-qwen}
spec:
  progressDeadlineSeconds: 1800
  strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}  # there may be no spare GPU
  selector: {matchLabels: {app: snellen, role: hosted, endpoint: qwen}}
  template:
    metadata: {labels: {app: snellen, role: hosted, endpoint: qwen}}
    spec:
      terminationGracePeriodSeconds: 150  # SNELLEN_DRAIN_SECONDS, and the engine's own end
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be variables that start with SNELLEN_
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes:
        - {name: cache, persistentVolumeClaim: {claimName: snellen-models}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 8Gi}}
      containers:
        - name: snellen
          image: snellen-gpu
          args: [serve, inference, --vllm, Qwen/Qwen2.5-VL-7B-Instruct, --name, qwen, --concurrency, "64"]
          ports: [{name: metrics, containerPort: 9400}]
          resources: {requests: {cpu: "4", memory: 32Gi}, limits: {memory: 48Gi, nvidia.com/gpu: 1}}
          startupProbe: {httpGet: {path: /livez, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: metrics}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
          envFrom: [{configMapRef: {name: snellen-settings}}]
          env:
            - {name: SNELLEN_DRAIN_SECONDS, value: "120"}
            - name: SNELLEN_DATABASE_URL
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_DATABASE_URL}}
            - name: SNELLEN_BROKER_URL
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_BROKER_URL}}
            - name: SNELLEN_SECRET_KEYS
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_SECRET_KEYS}}
            - name: SNELLEN_INTERNAL_KEY
              valueFrom: {secretKeyRef: {name: snellen, key: SNELLEN_INTERNAL_KEY}}
            - name: HF_TOKEN
              valueFrom: {secretKeyRef: {name: snellen, key: HF_TOKEN, optional: true}}
