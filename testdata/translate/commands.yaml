metadata:
  name: with.dots
  labels: {app: demo}
  annotations: {example.com/note: "a $(A) b"}
spec:
  restartPolicy: Never
  initContainers:
    - name: args-only
      image: busybox
      args: [echo, ""]
  containers:
    - name: main
      image: busybox
      workingDir: /work
      command: [$(SHELL), -c]
      args: ["echo $(A) $$(A) $$$(A) $(LATER) $(UNKNOWN) $(A $A"]
      resources:
        requests: {cpu: 1500m, memory: 100Mi}
      env:
        - {name: SHELL, value: /bin/sh}
        - {name: A, value: first}
        - {name: EARLY, value: $(A) $(LATER)}
        - {name: A, value: $(A) again}
        - {name: LATER, value: later}
        - {name: EMPTY}
        - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        - {name: LABEL, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: NOTE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['example.com/note']"}}}
        - {name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
        - {name: CPU_REQUEST, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
        - {name: CPU_LIMIT_MILLI, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        - {name: MEMORY_REQUEST_MI, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
        - {name: INIT_MEMORY, valueFrom: {resourceFieldRef: {containerName: args-only, resource: requests.memory}}}
