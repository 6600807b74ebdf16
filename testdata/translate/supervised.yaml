metadata: {name: supervised}
spec:
  shareProcessNamespace: true
  securityContext: {sysctls: [{name: net.core.somaxconn, value: "1024"}]}
  volumes: [{name: settings, configMap: {name: settings}}, {name: scratch}, {name: unused}]
  initContainers:
    - {name: proxy, image: proxy, restartPolicy: Always, resources: {limits: {cpu: 250m, memory: 64Mi}}}
  containers:
    - name: main
      image: busybox
      command: [run, $(PASSWORD)]
      resources: {limits: {cpu: 250m, memory: 960Mi}}
      env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]
      volumeMounts:
        - {name: settings, mountPath: /etc/app}
        - {name: settings, mountPath: /etc/app.conf, subPath: app.conf}
        - {name: scratch, mountPath: /cache, subPath: cache}
