#!/bin/sh
# Prints new random secrets: for deploy/.env, or with `k8s` for the development overlay's Secret.
set -eu
random() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
postgres=$(random)
rabbitmq=$(random)
echo "POSTGRES_PASSWORD=$postgres"
echo "RABBITMQ_DEFAULT_PASS=$rabbitmq"
echo "SNELLEN_SECRET_KEYS=$(random)"
echo "SNELLEN_INTERNAL_KEY=$(random)"
if [ "${1:-}" = k8s ]; then
  echo "SNELLEN_DATABASE_URL=postgresql://snellen:$postgres@postgres/snellen"
  echo "SNELLEN_BROKER_URL=amqp://snellen:$rabbitmq@rabbitmq:5672"
else
  echo "GRAFANA_PASSWORD=$(random)"
fi
