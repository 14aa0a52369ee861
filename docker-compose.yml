# Nacos, MySQL, a dispatcher and two example executors, for trying Nacron out. The passwords are throw-away and Nacos
# has no login, so every port is published on loopback only. The variables can be set in the environment or in .env.
#
#   docker compose up --build -d
#   curl -d '{"payWithinSeconds": 1}' http://127.0.0.1:8081/orders
#   curl http://127.0.0.1:8082/orders    # a second later, its timer has closed it
#   open http://127.0.0.1:8080/          # the console; its token is throw-away-token
#   docker compose down -v
name: nacron

x-build: &build
  context: .
  args: [GOPROXY]

x-secret: &secret
  NACRON_SECRET: ${NACRON_SECRET:-throw-away-secret}

x-executor: &executor
  build: *build
  command:
    - orders
    - --env=prod
    - --listen=0.0.0.0:8080
    - --nacos=nacos:8848
    - --dsn=orders:${MYSQL_PASSWORD:-throw-away}@tcp(mysql:3306)/orders
  environment: *secret
  depends_on:
    mysql: {condition: service_healthy}
    nacos: {condition: service_healthy}
  healthcheck:
    test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8080/orders"]
    interval: 5s
    start_period: 30s
  restart: on-failure
  stop_grace_period: 45s # it waits up to 30 s for its handlers

services:
  nacos:
    image: &nacos-image nacos/nacos-server:v2.5.1
    environment:
      MODE: standalone
      NACOS_AUTH_ENABLE: "false"
      JVM_XMS: 512m
      JVM_XMX: 512m
      JVM_XMN: 256m
    ports:
      # Clients look for gRPC at the main port plus 1000, so change both or neither.
      - 127.0.0.1:${NACOS_PORT:-8848}:8848
      - 127.0.0.1:${NACOS_GRPC_PORT:-9848}:9848
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8848/nacos/v1/console/health/readiness"]
      interval: 5s
      start_period: 5m

  mysql:
    image: mysql:8.4
    command: [--max-connections=1000] # the tests run many executors at once
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:-throw-away}
      MYSQL_DATABASE: orders
      MYSQL_USER: orders
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:-throw-away}
    ports:
      - 127.0.0.1:${MYSQL_PORT:-3306}:3306
    healthcheck:
      # Over TCP, which the server that the image runs while it initialises does not serve.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      start_period: 5m

  # Each "up" runs this again, and so undoes edits made in the Nacos console.
  publish:
    image: *nacos-image # for its curl
    entrypoint: [curl]
    command:
      - -fsS
      - --noproxy
      - "*"
      - --retry
      - "10"
      - --data
      - dataId=schedule-tasks-prod.yaml&group=DEFAULT_GROUP&type=yaml
      - --data-urlencode
      - content@/schedule-tasks-prod.yaml
      - http://nacos:8848/nacos/v1/cs/configs
    volumes:
      - ./examples/orders/schedule-tasks-prod.yaml:/schedule-tasks-prod.yaml:ro,z
    depends_on:
      nacos: {condition: service_healthy}

  dispatcher:
    build: *build
    command: [nacron, serve, --env=prod, "--nacos=nacos:8848", "--listen=0.0.0.0:8080"]
    environment:
      <<: *secret
      NACRON_WRITE_TOKEN: ${NACRON_WRITE_TOKEN:-throw-away-token}
    ports:
      - 127.0.0.1:${DISPATCHER_PORT:-8080}:8080
    depends_on:
      publish: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 5s
      start_period: 30s
    restart: on-failure

  orders-a:
    <<: *executor
    ports:
      - 127.0.0.1:${ORDERS_A_PORT:-8081}:8080

  orders-b:
    <<: *executor
    ports:
      - 127.0.0.1:${ORDERS_B_PORT:-8082}:8080
