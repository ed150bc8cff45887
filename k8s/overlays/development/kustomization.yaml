# For a local cluster that has the image: one of each role, with a Postgres and a RabbitMQ of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: snellen
resources: [../../base, postgres.yaml, rabbitmq.yaml]
images:
  - {name: snellen, newTag: dev}
