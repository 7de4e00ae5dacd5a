# One run in four shards. Start it with run.sh, which creates the ConfigMap `pubsub-bench-run`
# with a new RUN_ID and the START_AT time that all shards wait for.

apiVersion: v1
kind: ConfigMap
metadata:
  name: pubsub-bench
data:
  TARGET: broker.default.svc:8085
  orders.yaml: |
    duration: 5m
    warmup: 30s
    publishers:
      checkout: {topic: orders, rate: 200k/s, clients: 16}
    subscriptions:
      shipping:
        topic: orders
        clients: 16
        thresholds: [latency.p99 < 250ms]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pubsub-bench-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pubsub-bench
spec:
  completionMode: Indexed
  # `completions`, `parallelism` and the count in --shard must be equal.
  completions: 4
  parallelism: 4
  # A retried shard would publish its messages twice.
  backoffLimitPerIndex: 0
  # This must exceed the start delay plus the scenario's duration and drain.
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsUser: 65532, fsGroup: 65532}
      initContainers:
        # By default `fsGroup` is not applied to a ReadWriteMany volume, so root creates the run's
        # directory. Remove this container if the volume is already writable by user 65532.
        - name: create-directory
          image: busybox:1.37
          command: [sh, -c, 'mkdir -p "/results/$RUN_ID" && chmod 1777 "/results/$RUN_ID"']
          securityContext: {runAsUser: 0}
          envFrom:
            - configMapRef: {name: pubsub-bench-run}
          volumeMounts:
            - {name: results, mountPath: /results}
      containers:
        - name: shard
          image: pubsub-bench
          args:
            - run
            - /config/orders.yaml
            - --target=$(TARGET)
            - --shard=auto/4
            - --run-id=$(RUN_ID)
            - --start-at=$(START_AT)
            - --out=/results/$(RUN_ID)
            - --metrics-listen=0.0.0.0:9090
          envFrom:
            - configMapRef: {name: pubsub-bench}
            - configMapRef: {name: pubsub-bench-run}
          ports:
            - {name: metrics, containerPort: 9090}
          resources:
            requests: {cpu: "2", memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: results, mountPath: /results}
      volumes:
        - name: config
          configMap: {name: pubsub-bench}
        - name: results
          persistentVolumeClaim: {claimName: pubsub-bench-results}
