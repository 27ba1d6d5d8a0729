# Tallyhook with a PostgreSQL of its own. See docs/operations.md.
name: tallyhook

services:
  tallyhook:
    build: ..
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      DATABASE_URL: postgres://tallyhook:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/tallyhook?sslmode=disable
      TALLYHOOK_SECRET_KEY: ${TALLYHOOK_SECRET_KEY:?set it in deploy/.env}
    # Any other TALLYHOOK_ variable may go in the same file.
    env_file: .env
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - tallyhook:/data
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: >-
      postgres -c shared_buffers=512MB -c max_wal_size=4GB -c checkpoint_timeout=15min -c random_page_cost=1.1
      -c autovacuum_vacuum_scale_factor=0.02 -c autovacuum_analyze_scale_factor=0.02
    environment:
      POSTGRES_USER: tallyhook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    stop_grace_period: 1m
    healthcheck:
      # Over TCP, because the first start briefly runs a server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tallyhook]
      interval: 5s
      retries: 20

volumes:
  tallyhook:
  postgres:
