# docs/deployment.md has the first steps.
name: cavity

x-cavity: &cavity
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: cavity.env # for any other CAVITY_ setting
      required: false
  environment:
    CAVITY_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379
    CAVITY_DATABASE_URL: postgresql://cavity:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/cavity
  volumes:
    - data:/data
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  api:
    <<: *cavity
    command: [serve, --host, 0.0.0.0]
    ports:
      - ${CAVITY_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      start_period: 90s

  worker:
    <<: *cavity
    command: [worker]
    healthcheck:
      test: [CMD, cavity, worker, --check]
      start_period: 90s

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It holds only job ids, which the API sends again if they are lost.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: cavity
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cavity]
      interval: 5s

volumes:
  data:
  database:
