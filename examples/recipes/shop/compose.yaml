x-app: &app
  image: ${APP_IMAGE}
  init: true
  environment: { PGHOST: db, PGUSER: postgres, PGPASSWORD: "${DB_PASSWORD}" }

services:
  db:
    image: postgres:17
    restart: unless-stopped
    environment: { POSTGRES_PASSWORD: "${DB_PASSWORD}" }
    volumes: ["data:/var/lib/postgresql/data"]
    # Over TCP, because the server that sets up a new database listens only on a socket.
    healthcheck: { test: "pg_isready --host 127.0.0.1", interval: 2s, start_period: 60s }
  migrate:
    <<: *app
    command: ["migrate"]
    depends_on: { db: { condition: service_healthy } }
  web:
    <<: *app
    restart: unless-stopped
    ports: ["80:8080"]
    healthcheck: { test: "wget -q -O /dev/null http://127.0.0.1:8080", interval: 2s, start_period: 30s }
    depends_on: { migrate: { condition: service_completed_successfully } }

volumes:
  data:
