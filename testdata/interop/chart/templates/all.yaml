apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  greeting: {{ .Values.greeting }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
  labels:
    greeting: {{ .Values.greeting }}
spec:
  containers:
    - name: main
      image: busybox:1.36
      command: [sleep, "1000"]
