# One broker, a worker and the map, for one machine: docker compose --file deploy/compose.yaml up --build
# Send points to the topic fleet.points at 127.0.0.1:9092, and open http://127.0.0.1:8750.
name: stream-miner

x-miner: &miner
  image: stream-miner:0.1.0
  environment:
    STREAM_MINER_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
  volumes:
    - ./stream-miner.toml:/etc/stream-miner.toml:ro
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 10
    restart: unless-stopped

  topics:
    <<: *miner
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [topics, create, --config, /etc/stream-miner.toml]
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    <<: *miner
    pull_policy: never
    command: [worker, --config, /etc/stream-miner.toml]
    depends_on:
      topics: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 15s
      start_period: 3m
    stop_grace_period: 30s
    restart: unless-stopped

  map:
    <<: *miner
    pull_policy: never
    command: [map, --config, /etc/stream-miner.toml, --host, 0.0.0.0, --port, "8750", --no-open]
    ports: ["127.0.0.1:8750:8750"]
    depends_on:
      topics: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  kafka:
