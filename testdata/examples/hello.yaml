apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  restartPolicy: Never
  initContainers:
    - name: prepare
      image: busybox:1.36
      command: [echo, "init containers run first"]
  containers:
    - name: main
      image: busybox:1.36
      command: [sh, -c]
      args:
        - |
          echo "hello from pod $(POD_NAME)"
          for step in 1 2 3; do echo "step $step of 3"; sleep 0.3; done
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
      resources:
        limits:
          cpu: 250m
          memory: 256Mi
