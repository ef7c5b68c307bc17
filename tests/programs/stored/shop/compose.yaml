services:
  web:
    image: ${IMAGE}
    command: [/busybox, sleep, "100000"]
    volumes: ["/run/busybox:/busybox"]
    profiles: [web]
    network_mode: none
    stop_grace_period: 0s
    healthcheck: { test: [CMD, /busybox, "true"], interval: 1s }
