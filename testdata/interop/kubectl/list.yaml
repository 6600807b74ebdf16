apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: listed, labels: {app: demo}}
    data: {a: "1"}
  - apiVersion: v1
    kind: Secret
    metadata: {name: listed, labels: {app: demo}}
    stringData: {a: "1"}
