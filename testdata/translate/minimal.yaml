metadata: {name: minimal}
spec:
  restartPolicy: Never
  containers:
    - {name: main, image: busybox}
