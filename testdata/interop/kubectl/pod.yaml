# The gate keeps the pod from running, since the peer has no kubelet.
apiVersion: v1
kind: Pod
metadata:
  name: a
  labels: {app: demo, tier: one}
spec:
  schedulingGates: [{name: example.com/hold}]
  containers:
    - name: main
      image: busybox:1.36
      env: [{name: A, value: "1"}]
      resources:
        limits: {cpu: 0.5, memory: 128Mi}
