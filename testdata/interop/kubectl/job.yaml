apiVersion: batch/v1
kind: Job
metadata:
  name: j
spec:
  suspend: true
  completions: 4
  template:
    metadata:
      labels: {app: a}
    spec:
      restartPolicy: Never
      containers:
      - {name: c, image: x, resources: {limits: {cpu: 1}}}
