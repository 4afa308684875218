# Run deploy/package.sh first. With HCLOUD_TOKEN and TIDEMARK_ADMIN_TOKEN set, one daemon on a volume:
#   docker compose --file deploy/compose.yaml up --build --detach
# With POSTGRES_PASSWORD too, of letters and digits, two daemons on a database:
#   docker compose --file deploy/compose.yaml up --build --detach one two
# On one machine that only shows how a standby works. In earnest, each has a host of its own.
name: tidemark

x-daemon: &daemon
  build:
    context: ../target/dist/image
    dockerfile: Containerfile
  environment:
    HCLOUD_TOKEN: ${HCLOUD_TOKEN:?create one in the Hetzner Console}
    TIDEMARK_ADMIN_TOKEN: ${TIDEMARK_ADMIN_TOKEN:?choose a long random one}
    DATABASE_URL: postgres://tidemark:${POSTGRES_PASSWORD:-}@database/tidemark
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

services:
  tidemark:
    <<: *daemon
    ports: [127.0.0.1:7117:7117]
    volumes:
      - ./container.toml:/etc/tidemark/tidemark.toml:ro
      - data:/var/lib/tidemark
    read_only: true

  one:
    <<: *daemon
    profiles: [standby]
    depends_on: { database: { condition: service_healthy } }
    ports: [127.0.0.1:7117:7117]
    volumes: [one:/var/lib/tidemark]
    configs: [{ source: one, target: /etc/tidemark/tidemark.toml }]

  two:
    <<: *daemon
    profiles: [standby]
    depends_on: { database: { condition: service_healthy } }
    ports: [127.0.0.1:7119:7117]
    volumes: [two:/var/lib/tidemark]
    configs: [{ source: two, target: /etc/tidemark/tidemark.toml }]

  database:
    image: docker.io/library/postgres:15
    profiles: [standby]
    environment:
      POSTGRES_USER: tidemark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tidemark]
      interval: 5s
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped

# Name your own load balancer in both.
configs:
  one:
    content: |
      data_dir = "/var/lib/tidemark"
      listen = "0.0.0.0:7117"
      store = { postgres_url_env = "DATABASE_URL", advertise = "http://one:7117" }
      groups.web = { mode = "observe", load_balancer = "web-lb" }
  two:
    content: |
      data_dir = "/var/lib/tidemark"
      listen = "0.0.0.0:7117"
      store = { postgres_url_env = "DATABASE_URL", advertise = "http://two:7117" }
      groups.web = { mode = "observe", load_balancer = "web-lb" }

volumes:
  data:
  one:
  two:
  database:
