services:
  web:
    image: ${APP_IMAGE}
    init: true
    restart: unless-stopped
    network_mode: host
    healthcheck: { test: "wget -q -O /dev/null http://127.0.0.1", interval: 2s }
