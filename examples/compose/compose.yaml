services:
  rowq:
    build: ../..
    command: ["--trust-network", "--queues", "/etc/rowq/queues.toml", "--webhook-allow", "app"]
    ports:
      # Without 127.0.0.1, every machine on your network would be an admin of the queues.
      - "127.0.0.1:9324:9324"
    volumes:
      - ./queues.toml:/etc/rowq/queues.toml:ro
      - data:/data

  # This service sends one message. Put your own application in its place.
  app:
    build: ../..
    entrypoint: ["rowq", "send", "orders", "Hello from another container"]
    environment:
      ROWQ_ENDPOINT_URL: http://rowq:9324
      ROWQ_KEY: local:local
    depends_on:
      rowq:
        condition: service_healthy

volumes:
  data:
