metadata: {name: refused}
spec:
  nodeSelector: {kubernetes.io/arch: s390x, disk: ssd}
  securityContext: {runAsGroup: 1, sysctls: [{name: vm.swappiness, value: "1"}]}
  volumes: [{name: scratch}, {name: files, secret: {secretName: s}}]
  containers:
    - name: main
      image: busybox
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 1e30, memory: 1Ti, ephemeral-storage: 201Gi}
      securityContext:
        capabilities: {add: [NET_ADMIN], drop: [NONSENSE]}
      env:
        - {name: CPU, valueFrom: {resourceFieldRef: {containerName: absent, resource: limits.cpu}}}
    - name: second
      image: busybox
      securityContext: {runAsUser: 0, runAsNonRoot: true}
      lifecycle: {stopSignal: SIGRTMIN}
      volumeMounts:
        - {name: scratch, mountPath: /.farpod}
        - {name: scratch, mountPath: /part, subPath: part}
        - {name: files, mountPath: /part/key, subPath: key}
