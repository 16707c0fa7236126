# Freshet on PostgreSQL. It needs two files beside it:
#   freshet.yaml  with server.apiKeys or server.jwt
#   .env          with POSTGRES_PASSWORD, and the variables that freshet.yaml uses
services:
  freshet:
    build: .
    command: [serve, --addr, "0.0.0.0:8787", --store, "postgres://freshet@postgres/freshet?sslmode=disable"]
    env_file: .env
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - {type: bind, source: ./freshet.yaml, target: /data/freshet.yaml, read_only: true}
    ports:
      - 127.0.0.1:8787:8787 # for a proxy that adds TLS
    depends_on:
      postgres: {condition: service_healthy}
    stop_grace_period: 40s # more than server.drainTimeout
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: freshet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, freshet]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
