# Laid over compose.yaml: three broker nodes, every stream on all three, and two of every service
# but the gateway and the dashboard, which have ports on the host.
# Start it with `make up STACK=cluster`.

x-node: &node
  image: ${TENDERBUS_IMAGE:-tenderbus:local}
  command: [nats-server, --config, /etc/nats/cluster.conf]
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  stop_signal: SIGINT
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }
  # The full check also fails while a node that came back is behind on the cluster's metadata,
  # which on 2.10 can last although the node serves its streams.
  healthcheck:
    test: [CMD, tenderbus, probe, "http://127.0.0.1:8222/healthz?js-server-only=true"]
    interval: 5s

x-mounts:
  - &base ./nats.conf:/etc/nats/nats.conf:ro
  - &cluster ./nats.cluster.conf:/etc/nats/cluster.conf:ro
  - &access ${TENDERBUS_DATA:-../.tenderbus}/access/broker:/etc/nats/access:ro

x-two: &two
  deploy: { replicas: 2 }

services:
  nats:
    <<: *node
    environment: { NODE: nats }
    volumes: [*cluster]

  nats-2:
    <<: *node
    environment: { NODE: nats-2 }
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:${TENDERBUS_PORT_2:-4223}:4222"]
    volumes: ["nats-2:/data", *base, *cluster, *access]

  nats-3:
    <<: *node
    environment: { NODE: nats-3 }
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:${TENDERBUS_PORT_3:-4224}:4222"]
    volumes: ["nats-3:/data", *base, *cluster, *access]

  solicitor:
    <<: *two
    environment: { TENDERBUS_REPLICAS: "3" }

  reviewer: *two
  tally: *two
  reputation: *two
  added: *two
  echo: *two
  calculator: *two
  worker: *two

volumes:
  nats-2:
  nats-3:
