# This file runs Slipway as a shared service for a team. docs/reference/operating.md explains how to start it.
name: slipway

x-database: &database
  SQL_PLUGIN: postgres12
  SQL_HOST: postgresql
  SQL_PORT: "5432"
  SQL_USER: temporal
  SQL_PASSWORD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}

x-slipway: &slipway
  build: .
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: slipway
    SLIPWAY_KEY_FILE: /keys/key.txt
  read_only: true
  tmpfs: ["/var/lib/slipway:uid=10001", /tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [temporal]

services:
  postgresql:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 5s
      retries: 30

  schema:
    image: temporalio/admin-tools:1.32.1
    environment: *database
    entrypoint: [sh, -ec]
    command:
      - |
        for pair in temporal:temporal temporal_visibility:visibility; do
          temporal-sql-tool --database "$${pair%:*}" create-database
          temporal-sql-tool --database "$${pair%:*}" setup-schema --version 0.0
          temporal-sql-tool --database "$${pair%:*}" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$${pair#*:}/versioned"
        done
    networks: [database]
    depends_on:
      postgresql: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.32.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgresql
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}
      BIND_ON_IP: 0.0.0.0
      # The number of shards cannot be changed after the first start.
      NUM_HISTORY_SHARDS: "128"
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    volumes: ["./deploy/temporal-dynamic.yaml:/etc/temporal/dynamic.yaml:ro"]
    ports: ["127.0.0.1:7233:7233"]
    networks: [database, temporal]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      retries: 30
    depends_on:
      schema: {condition: service_completed_successfully}

  web:
    image: temporalio/ui:2.54.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: slipway
      # The UI has no login, so it is read-only.
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"
    ports: ["127.0.0.1:8233:8080"]
    networks: [temporal]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s
    depends_on:
      temporal: {condition: service_healthy}

  setup:
    <<: *slipway
    command: [server, setup]
    restart: on-failure:5
    healthcheck: {disable: true}
    depends_on:
      temporal: {condition: service_healthy}

  worker:
    <<: *slipway
    restart: unless-stopped
    # Mount the directory and not the file, so that the worker sees a rotated key.
    volumes: ["./keys:/keys:ro"]
    deploy: {replicas: 2}
    # Before it exits, a worker waits for the scripts that would be rolled back without its confirmation.
    stop_grace_period: 15m
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:9464/readyz"]
      interval: 15s
      start_period: 30s
    depends_on:
      setup: {condition: service_completed_successfully}

volumes:
  database:

networks:
  database: {internal: true}
  temporal:
