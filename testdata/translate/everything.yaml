metadata: {name: everything}
spec:
  restartPolicy: Never
  nodeSelector: {kubernetes.io/arch: arm64, kubernetes.io/os: linux}
  terminationGracePeriodSeconds: 300
  securityContext: {runAsUser: 1000, runAsGroup: 2000, runAsNonRoot: true}
  volumes:
    - {name: data, emptyDir: {}}
  initContainers:
    - name: first
      image: busybox
      securityContext: {runAsUser: 0, runAsNonRoot: false}
      resources:
        limits: {cpu: 2, memory: 1Gi}
      volumeMounts: [{name: data, mountPath: /data}]
    - {name: second, image: busybox}
  containers:
    - name: main
      image: registry.example.com/team/app:1.2
      ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}, {containerPort: 53, name: again}]
      resources:
        requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 30G}
        limits: {cpu: 1, memory: 4500Mi}
      securityContext:
        readOnlyRootFilesystem: true
        capabilities: {add: [SYS_PTRACE], drop: [all, CAP_NET_RAW]}
      volumeMounts:
        - {name: data, mountPath: /in, readOnly: true}
        - {name: data, mountPath: out, readOnly: true}
