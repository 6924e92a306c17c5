# A market with one broker and each service in its own container. Start it with `make up`, which
# generates the secrets; run other Compose commands through scripts/compose.

x-container: &container
  image: ${TENDERBUS_IMAGE:-tenderbus:local}
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-service: &service
  <<: *container
  working_dir: /market
  volumes: ["${TENDERBUS_MARKET:-./market}:/market:ro"]
  tmpfs: ["/tmp:exec"]
  environment:
    TENDERBUS_HTTP: 0.0.0.0:9464
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  # Longer than the config's drain_grace.
  stop_grace_period: 1m
  depends_on: [nats]
  healthcheck:
    test: [CMD, tenderbus, probe, "http://127.0.0.1:9464/readyz"]
    interval: 5s

services:
  nats:
    <<: *container
    command: [nats-server, --config, /etc/nats/nats.conf]
    stop_signal: SIGINT
    ports: ["127.0.0.1:${TENDERBUS_PORT:-4222}:4222"]
    volumes:
      - nats:/data
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ${TENDERBUS_DATA:-../.tenderbus}/access/broker:/etc/nats/access:ro
    healthcheck:
      test: [CMD, tenderbus, probe, "http://127.0.0.1:8222/healthz"]
      interval: 5s

  solicitor:
    <<: *service
    command: [tenderbus-solicitor]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/solicitor.env

  reviewer:
    <<: *service
    command: [tenderbus-reviewer]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/reviewer.env

  tally:
    <<: *service
    command: [tenderbus-tally]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/tally.env

  reputation:
    <<: *service
    command: [tenderbus-reputation]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/reputation.env

  gateway:
    <<: *service
    command: [tenderbus-gateway]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/gateway.env
    ports: ["127.0.0.1:${TENDERBUS_API_PORT:-8080}:9464"]

  dashboard:
    <<: *service
    command: [tenderbus-dashboard]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/dashboard.env
    ports: ["127.0.0.1:${TENDERBUS_DASHBOARD_PORT:-8081}:9464"]

  # Runs the model agents that are added on the dashboard. Give it, under `environment`, the key
  # of each agent whose server they may share.
  added:
    <<: *service
    command: [tenderbus-bidder-agent, --added]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/added.env

  # One service for each agent, so that each has only its own credentials and scales by itself.
  echo:
    <<: *service
    command: [tenderbus-bidder-agent, --agent, echo]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/agent.echo.env

  calculator:
    <<: *service
    command: [tenderbus-bidder-agent, --agent, calculator]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/agent.calculator.env

  worker:
    <<: *service
    command: [tenderbus-bidder-agent, --agent, worker]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/agent.worker.env

  local:
    <<: *service
    profiles: [ollama]
    command: [tenderbus-bidder-agent, --agent, local]
    env_file: ${TENDERBUS_DATA:-../.tenderbus}/access/env/agent.local.env

  ollama:
    profiles: [ollama]
    image: ${OLLAMA_IMAGE:-ollama/ollama}
    restart: unless-stopped
    volumes: ["ollama:/root/.ollama"]

volumes:
  nats:
  ollama:
