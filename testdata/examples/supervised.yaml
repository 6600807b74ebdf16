# What ECS alone cannot do: a Secret, a sidecar with a probe, and a restart in place.
apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  PASSWORD: not-a-real-one
---
apiVersion: v1
kind: Pod
metadata:
  name: supervised
spec:
  restartPolicy: OnFailure
  initContainers:
    - name: helper
      image: public.ecr.aws/docker/library/busybox:stable
      restartPolicy: Always
      command: [sleep, "3600"]
      startupProbe:
        exec:
          command: ["true"]
  containers:
    - name: main
      image: public.ecr.aws/docker/library/busybox:stable
      envFrom:
        - secretRef:
            name: login
      command: [sh, -c]
      args:
        - |
          if [ ! -e tried ]; then touch tried; echo "failing once"; exit 1; fi
          echo "the password has ${#PASSWORD} characters"
