global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: snellen
    # By name, so that every replica is found. `vllm` exists only with the gpu profile.
    dns_sd_configs:
      - names: [gateway, jobs, rubrics, inference, judging, scoring, arena, vllm]
        type: A
        port: 9400
