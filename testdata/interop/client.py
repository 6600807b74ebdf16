"""Drives a pod with the official Python client, and prints what it saw."""
from kubernetes import client, config, dynamic, watch

config.load_kube_config()
core = client.CoreV1Api()
print("version", client.VersionApi().get_code().major, client.CoreApi().get_api_versions().versions)

since = core.list_namespaced_pod("default").metadata.resource_version
core.create_namespaced_pod("default", client.V1Pod(
    metadata=client.V1ObjectMeta(name="py"),
    spec=client.V1PodSpec(restart_policy="Never", containers=[
        client.V1Container(name="main", image="busybox", command=["sh", "-c", "echo one; sleep 1; echo two; exit 3"])])))

phases = []
for event in watch.Watch().stream(core.list_namespaced_pod, "default", resource_version=since, timeout_seconds=120):
    phase = event["object"].status.phase
    if phase not in phases:
        phases.append(phase)
        if phase == "Running":
            reply = core.read_namespaced_pod_log("py", "default", follow=True, _preload_content=False)
            print("logs", b"".join(reply.stream()).decode().split())
    if phase == "Failed":
        break
print("phases", phases)
print("exit", core.read_namespaced_pod_status("py", "default").status.container_statuses[0].state.terminated.exit_code)
print("labels", core.patch_namespaced_pod("py", "default", {"metadata": {"labels": {"a": "b"}}}).metadata.labels)

pods = dynamic.DynamicClient(client.ApiClient()).resources.get(api_version="v1", kind="Pod")
partial = pods.get(namespace="default", header_params={"Accept": "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"})
print("metadata", partial.kind, partial.items[0].metadata.name, partial.items[0].spec)
core.delete_namespaced_pod("py", "default", body={})
print("left", len(core.list_pod_for_all_namespaces().items))
