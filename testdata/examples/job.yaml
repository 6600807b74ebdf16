# Six parts, three at a time. A pod that AWS takes away is run again without counting as a failure.
apiVersion: batch/v1
kind: Job
metadata:
  name: parts
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 3
  backoffLimitPerIndex: 1
  ttlSecondsAfterFinished: 3600
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: public.ecr.aws/docker/library/busybox:stable
          command: [sh, -c, 'sleep 1; echo "part $JOB_COMPLETION_INDEX is done"']
