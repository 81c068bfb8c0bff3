# docker compose -f deploy/compose.yaml up, and Grafana is at http://localhost:3000.
name: gpuferry
services:
  gpuferry:
    build: ..
    restart: unless-stopped
    volumes:
      - history:/var/lib/gpuferry
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - samples:/prometheus
  grafana:
    image: grafana/grafana:11.1.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/usr/share/gpuferry/grafana/dashboards:ro
volumes:
  history:
  samples:
