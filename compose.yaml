# A cluster on one machine. Put POSTGRES_PASSWORD and Relevo's settings in .env, then: docker compose up --detach
name: relevo

x-relevo: &relevo
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  env_file: .env
  environment:
    DATABASE_URL: postgres://relevo:${POSTGRES_PASSWORD:?add it to .env, made with `openssl rand -hex 16`}@postgres/relevo
    REDIS_URL: redis://redis
    # Whatever .env says for a run outside Docker.
    RELEVO_HOME: /data
    RELEVO_HOST: 0.0.0.0
    PORT: 8710
  volumes:
    - home:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  serve:
    <<: *relevo
    ports:
      - 127.0.0.1:8710:8710
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8710/healthz"]
      start_period: 30s

  worker:
    <<: *relevo
    command: [relevo, worker]
    scale: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: relevo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, because the server that makes a new database answers on its socket too.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, relevo]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  home:
  database:
