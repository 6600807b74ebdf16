"""Runs a pod through the current kubeconfig context, and prints its output."""
import time

from kubernetes import client, config

config.load_kube_config()
core = client.CoreV1Api()
name = core.create_namespaced_pod("default", {
    "metadata": {"generateName": "python-"},
    "spec": {"restartPolicy": "Never", "containers": [
        {"name": "main", "image": "public.ecr.aws/docker/library/busybox:stable", "command": ["echo", "hello from Python"]}]},
}).metadata.name

# Polling costs less than a watch, which holds a Lambda.
while (phase := core.read_namespaced_pod(name, "default").status.phase) not in ("Succeeded", "Failed"):
    time.sleep(2)
print(core.read_namespaced_pod_log(name, "default"), end="")
core.delete_namespaced_pod(name, "default")
raise SystemExit(phase != "Succeeded")
