# Temporal on PostgreSQL with its UI (http://localhost:8233), a worker and a starter. The control plane is yours:
#
#   export PAWL_KUBECONFIG=./control-plane.kubeconfig PAWL_USER=$(id -u)
#   export PAWL_FLAGS='--enable-kcp-watcher=false --oci-registry-host=registry.example.com'
#   docker compose run --build --rm --no-deps worker install
#   docker compose up --build
#
# The control plane needs the namespace kcp-system. The kubeconfig must embed its credentials and name a server
# that containers can reach. Temporal has no authentication here, so every port is published on loopback only.
name: pawl

x-pawl: &pawl
  build: .
  user: ${PAWL_USER:-65532}
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  # Pawl takes up to 9 s to hand over its work and the Lease.
  stop_grace_period: 15s
  restart: unless-stopped
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    KUBECONFIG: /run/secrets/kubeconfig
  secrets: [kubeconfig]
  depends_on:
    namespace: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8081/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    start_period: 30s

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: while it initialises, the server answers on its socket and then restarts.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  schema:
    image: &tools temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    entrypoint: [sh, -ec]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d /etc/temporal/schema/postgresql/v12/$$2/versioned
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/pawl.yaml
    configs:
      - { source: temporal, target: /etc/temporal/config/dynamicconfig/pawl.yaml }
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      test: [CMD, nc, -z, localhost, '7233']
      interval: 2s
      retries: 90

  namespace:
    image: *tools
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -c]
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe --namespace default && exit 0
          temporal operator namespace create --namespace default --retention 72h
          sleep 2
        done
        exit 1

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']

  worker:
    <<: *pawl
    command: worker ${PAWL_FLAGS:---enable-kcp-watcher=false}

  starter:
    <<: *pawl
    command: starter ${PAWL_FLAGS:---enable-kcp-watcher=false}
    ports: ['127.0.0.1:8082:8082']

configs:
  temporal:
    content: |
      system.enableActivityEagerExecution:
        - value: true

secrets:
  kubeconfig:
    file: ${PAWL_KUBECONFIG:-./control-plane.kubeconfig}

volumes:
  postgres:
