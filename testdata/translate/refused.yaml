metadata: {name: refused}
spec:
  nodeSelector: {kubernetes.io/arch: s390x, disk: ssd}
  securityContext: {runAsGroup: 1, runAsNonRoot: true}
  containers:
    - name: main
      image: busybox
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 1e30, memory: 1Ti, ephemeral-storage: 201Gi}
      securityContext:
        capabilities: {add: [NET_ADMIN], drop: [NONSENSE]}
      env:
        - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {containerName: absent, resource: limits.cpu}}}
    - {name: second, image: busybox}
