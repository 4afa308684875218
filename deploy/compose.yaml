# HCLOUD_TOKEN=... TIDEMARK_ADMIN_TOKEN=... docker compose --file deploy/compose.yaml up --build --detach
name: tidemark

services:
  tidemark:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    environment:
      HCLOUD_TOKEN: ${HCLOUD_TOKEN:?create one in the Hetzner Console}
      TIDEMARK_ADMIN_TOKEN: ${TIDEMARK_ADMIN_TOKEN:?choose a long random one}
    ports:
      - 127.0.0.1:7117:7117
    volumes:
      - ./container.toml:/etc/tidemark/tidemark.toml:ro
      - data:/var/lib/tidemark
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped

volumes:
  data:
