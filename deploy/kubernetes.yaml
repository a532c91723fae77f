# Two workers for an existing Kafka. Set the image, the brokers and the user, and create the password:
#   kubectl create secret generic stream-miner --from-file=password=FILE
# A line end after the password is ignored. If Kafka checks rights, the user needs these; `*` marks a prefix:
#   topic             fleet.*          Create Alter Read Write DescribeConfigs
#   topic             fleet.panes      Delete
#   topic             fleet.slides     Delete
#   topic             fleet.lanes      Delete
#   group             fleet            Read
#   group             fleet.released   Read
#   transactional_id  fleet/*          Write
# An input topic under another name needs Read, and DescribeConfigs to be checked for compaction.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-miner
data:
  stream-miner.toml: |
    name = "fleet"

    [kafka]
    bootstrap_servers = "kafka:9093"
    tls = true
    sasl_mechanism = "SCRAM-SHA-512"
    username = "stream-miner"

    [worker]
    host = "0.0.0.0"
    port = 9464

    [miners.routes]
    kind = "route"

    [miners.convoys]
    kind = "convoy"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-miner
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stream-miner
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named stream-miner would set STREAM_MINER_… variables
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: config, configMap: {name: stream-miner}}
        - {name: kernels, emptyDir: {}}
      initContainers:
        # Numba reads compiled kernels only from a folder that it can write to.
        - name: kernels
          image: &image stream-miner:0.1.0
          command: [cp, -r, /home/miner/kernels/., /kernels]
          volumeMounts: &mounts
            - {name: config, mountPath: /etc/stream-miner, readOnly: true}
            - {name: kernels, mountPath: /kernels}
          securityContext: &locked
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: topics
          image: *image
          args: [topics, create, --config, /etc/stream-miner/stream-miner.toml]
          env: &env
            - {name: NUMBA_CACHE_DIR, value: /kernels}
            - name: STREAM_MINER_KAFKA__PASSWORD
              valueFrom: {secretKeyRef: {name: stream-miner, key: password}}
          volumeMounts: *mounts
          securityContext: *locked
      containers:
        - name: worker
          image: *image
          args: [worker, --config, /etc/stream-miner/stream-miner.toml]
          env: *env
          volumeMounts: *mounts
          securityContext: *locked
          ports:
            - {name: probes, containerPort: 9464}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-miner
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-miner
