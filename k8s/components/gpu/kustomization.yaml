# One model on GPUs. It needs KEDA and NVIDIA's device plugin. Copy it for another model, and rename qwen.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [worker.yaml, cache.yaml, scaling.yaml]
