#!/usr/bin/env bash
# Runs the shards in job.yaml, merges their results, and exits with the verdict:
# 0 pass, 1 fail, 3 inconclusive or could not run. It uses kubectl's current context and namespace.
#
# First build the Dockerfile, put the image's name in job.yaml and merge.yaml, and set TARGET and
# the scenario in job.yaml.
set -Eeuo pipefail
# kubectl exits with 1 on an error, which must not be reported as a failed verdict.
trap 'exit 3' ERR
cd "$(dirname "$0")"

# Seconds until all shards start publishing. It must cover scheduling and the image pull.
start_delay=${START_DELAY:-120}
poll_interval=${POLL_INTERVAL:-5}
# A reused id would report the stored verdict of an earlier run.
run_id="run-$(date -u +%Y%m%d-%H%M%S)-$RANDOM"

# `Complete` and `Failed` are terminal, unlike `FailureTarget` and `SuccessCriteriaMet`.
# Each Job's activeDeadlineSeconds bounds the wait.
wait_for_job() {
    local conditions
    while true; do
        conditions=$(kubectl get job "$1" -o 'jsonpath={.status.conditions[?(@.status=="True")].type}')
        case "$conditions" in *Complete* | *Failed*) return ;; esac
        sleep "$poll_interval"
    done
}

for job in pubsub-bench pubsub-bench-merge; do
    active_pod_count=$(kubectl get job "$job" --ignore-not-found -o 'jsonpath={.status.active}')
    if [ "${active_pod_count:-0}" -gt 0 ]; then
        echo "error: job $job is still running; wait for it or delete it" >&2
        exit 3
    fi
done

# A finished Job does not run again when it is applied. The stored results are kept.
kubectl delete job pubsub-bench pubsub-bench-merge --ignore-not-found --cascade=foreground
kubectl delete configmap pubsub-bench-run --ignore-not-found
kubectl create configmap pubsub-bench-run \
    --from-literal="RUN_ID=$run_id" --from-literal="START_AT=$(($(date +%s) + start_delay))"

echo "Run $run_id starts publishing in $start_delay seconds."
kubectl apply -f job.yaml
wait_for_job pubsub-bench

kubectl apply -f merge.yaml
wait_for_job pubsub-bench-merge
kubectl logs job/pubsub-bench-merge --all-containers || true

exit_status=$(kubectl get pods --selector=job-name=pubsub-bench-merge \
    -o 'jsonpath={.items[*].status.containerStatuses[?(@.name=="report")].state.terminated.exitCode}')
case "$exit_status" in
    0 | 1) exit "$exit_status" ;;
    *)
        echo "No verdict. For the shards' output, run: kubectl logs --selector=job-name=pubsub-bench" >&2
        exit 3
        ;;
esac
