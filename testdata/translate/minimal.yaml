metadata: {name: minimal}
spec:
  containers:
    - {name: main, image: busybox}
