# run.sh applies this Job after the shards of job.yaml have ended, whether or not they passed. It
# merges their results and deletes their resources. The `report` container exits with the verdict.

apiVersion: batch/v1
kind: Job
metadata:
  name: pubsub-bench-merge
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 900
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsUser: 65532, fsGroup: 65532}
      containers:
        - name: report
          image: pubsub-bench
          args: [report, /results/$(RUN_ID)]
          envFrom:
            - configMapRef: {name: pubsub-bench-run}
          volumeMounts:
            - {name: results, mountPath: /results}
        - name: clean
          image: pubsub-bench
          args: [clean, --target=$(TARGET), --run-id=$(RUN_ID)]
          envFrom:
            - configMapRef: {name: pubsub-bench}
            - configMapRef: {name: pubsub-bench-run}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: pubsub-bench-results}
