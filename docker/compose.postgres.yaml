# Instances that share PostgreSQL, behind a proxy. See docs/postgresql.md.
#
#   export LEARND_API_KEY=... POSTGRES_PASSWORD=...
#   docker compose -f docker/compose.postgres.yaml up --detach --wait --scale serve=3 --scale train=2
name: learnd-postgres

x-environment: &environment
  LEARND_API_KEY: ${LEARND_API_KEY:?set it to the key that all instances share}
  LEARND_PREDICT_KEY: ${LEARND_PREDICT_KEY:-}
  LEARND_DATABASE_URL: postgres://learnd@postgres/learnd
  # Outside the URL, a password needs no escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a password for the database}

x-instance: &instance
  build:
    context: ..
    dockerfile: docker/Dockerfile
  depends_on:
    postgres:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  proxy:
    image: docker.io/library/nginx:1.28-alpine
    ports:
      - 127.0.0.1:${LEARND_PORT:-8080}:8080
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      serve:
        condition: service_healthy
    restart: unless-stopped

  # These take all requests, and run no jobs.
  serve:
    <<: *instance
    environment:
      <<: *environment
      LEARND_TRAIN_THREADS: 0
    deploy:
      replicas: 2

  # These take jobs from the database, and no requests.
  train:
    <<: *instance
    environment: *environment

  postgres:
    image: docker.io/library/postgres:17-alpine
    # An instance opens up to 11 connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: learnd
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=learnd]
      interval: 2s
      start_period: 60s
    shm_size: 256mb
    restart: unless-stopped

volumes:
  postgres:
