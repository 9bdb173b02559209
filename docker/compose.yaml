# One instance on SQLite. See docs/deployment.md.
#
#   docker compose -f docker/compose.yaml up --detach --wait
#   docker compose -f docker/compose.yaml exec learnd learnd key
name: learnd

services:
  learnd:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      # Without one, the first start makes a key and keeps it in the volume.
      LEARND_API_KEY: ${LEARND_API_KEY:-}
      LEARND_PREDICT_KEY: ${LEARND_PREDICT_KEY:-}
    ports:
      - 127.0.0.1:${LEARND_PORT:-8080}:8080
    volumes:
      - data:/data
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
