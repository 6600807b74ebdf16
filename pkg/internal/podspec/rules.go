package podspec

const (
	noAgent = "ECS cannot do this for a container; "
	noHost  = "Fargate gives no access to the host; remove it"
	noRoute = "each pod gets its own Fargate task, with no scheduler to steer"

	nodeTerm = "affinity.nodeAffinity." + mandatory + ".nodeSelectorTerms."
)

// rules covers every field of PodSpec; a test checks that, and renders docs/pod-spec.md from it.
// Limits on the values of honoured fields are enforced by package translate.
var rules = []rule{
	honour("containers.name containers.workingDir",
		"One app container, after up to nine init containers that run in order. More app containers are refused."),
	honour("containers.image", "Up to 255 characters, not counting a digest. Pulled for every task."),
	honour("containers.command containers.args", "With `$(VAR)` expanded."),
	honour("containers.env.name containers.env.value",
		"With `$(VAR)` expanded. Commands and environments together may take about 60 KiB. Anyone who can describe the task can read them."),
	honour("containers.env.valueFrom.fieldRef.apiVersion containers.env.valueFrom.fieldRef.fieldPath",
		"Name, namespace, uid, a label, an annotation, service account name. Addresses and the node name are not known at launch and are refused."),
	honour("containers.env.valueFrom.resourceFieldRef.containerName containers.env.valueFrom.resourceFieldRef.resource "+
		"containers.env.valueFrom.resourceFieldRef.divisor", "An unset limit reads as the task's size."),
	honour("containers.ports.name containers.ports.containerPort", "Declared on the task. Its security group lets nothing in."),
	honour("containers.resources.limits containers.resources.requests resources.limits resources.requests",
		"cpu, memory and ephemeral-storage: see [Size](#size). Other resources are refused."),
	honour("volumes.name containers.volumeMounts.name containers.volumeMounts.mountPath containers.volumeMounts.readOnly",
		"`emptyDir` volumes, on the task's disk. They belong to root, so a warning is given for any other user."),
	honour("securityContext.runAsUser securityContext.runAsGroup securityContext.runAsNonRoot containers.securityContext.runAsUser "+
		"containers.securityContext.runAsGroup containers.securityContext.runAsNonRoot",
		"`runAsGroup` needs `runAsUser`, and `runAsNonRoot` needs one other than 0."),
	honour("containers.securityContext.readOnlyRootFilesystem", ""),
	honour("containers.securityContext.capabilities.add containers.securityContext.capabilities.drop",
		"Any can be dropped. Only `SYS_PTRACE` can be added."),
	honour("restartPolicy", "A restart is a new task: a new address, empty volumes, and the init containers run again."),
	honour("terminationGracePeriodSeconds",
		"From 2 to 120 seconds, with a warning above that. It is fixed at launch: a delete cannot shorten it."),
	honour("activeDeadlineSeconds", "Counted from the creation of the first task."),
	honour("nodeSelector "+nodeTerm+"matchExpressions.key "+nodeTerm+"matchExpressions.operator "+nodeTerm+"matchExpressions.values",
		"See [Choosing a pool](#choosing-a-pool)."),
	honour("serviceAccountName serviceAccount", "Chooses the task's [IAM role](#roles-and-claims). The pod gets no Kubernetes token."),
	honour("volumes.persistentVolumeClaim.claimName volumes.persistentVolumeClaim.readOnly", "An [EFS file system](#roles-and-claims)."),
	honour("imagePullSecrets.name", "See [Private images](#private-images)."),
	honour("schedulingGates.name", "Nothing is launched until all are removed."),

	ignore("automountServiceAccountToken", "no Kubernetes token is mounted").unless("false"),
	ignore("enableServiceLinks", "there are no Services").unless("true", "false"),
	ignore("dnsPolicy", "names are resolved by the VPC; there is no cluster DNS").unless("ClusterFirst", "Default"),
	ignore("schedulerName", noRoute).unless("default-scheduler"),
	ignore("priority preemptionPolicy", noRoute).unless("0", "PreemptLowerPriority"),
	ignore("tolerations priorityClassName affinity.podAntiAffinity affinity.nodeAffinity."+preferred+
		" affinity.podAffinity."+preferred, noRoute),
	ignore("containers.terminationMessagePath", "termination messages are not collected").unless("/dev/termination-log"),
	ignore("containers.terminationMessagePolicy", "termination messages are not collected").unless("File"),
	ignore("containers.stdin containers.stdinOnce containers.tty", "nothing can attach, so there is no terminal and standard input is empty"),
	ignore("containers.resizePolicy", "a task cannot be resized"),
	ignore("volumes.emptyDir.sizeLimit", "volumes share the task's disk, which ephemeral-storage sizes"),
	ignore("containers.securityContext.allowPrivilegeEscalation",
		"Fargate cannot set no_new_privs; drop ALL capabilities to limit what a setuid program gains").unless("true"),
	ignore("securityContext.seccompProfile.type containers.securityContext.seccompProfile.type",
		"Fargate applies its own seccomp profile").unless("RuntimeDefault"),
	ignore("securityContext.fsGroupChangePolicy securityContext.seLinuxChangePolicy", "no volume's ownership or label is changed"),

	refuse("containers.imagePullPolicy", "a task starts with no images, so it must pull; use Always or IfNotPresent").unless("Always", "IfNotPresent"),
	refuse("containers.ports.protocol", "ECS has only TCP and UDP; use one of them").unless("TCP", "UDP"),
	refuse("containers.envFrom containers.env.valueFrom.configMapKeyRef containers.env.valueFrom.secretKeyRef containers.env.valueFrom.fileKeyRef",
		"values from ConfigMaps, Secrets and files do not reach containers; give a literal value, or have the container fetch it"),
	refuse("containers.livenessProbe containers.readinessProbe containers.startupProbe",
		noAgent+"remove the probe, and use activeDeadlineSeconds to bound a hang"),
	refuse("containers.lifecycle.postStart containers.lifecycle.preStop", noAgent+"use an init container, or handle SIGTERM"),
	refuse("containers.lifecycle.stopSignal", noAgent+"set STOPSIGNAL in the image"),
	refuse("containers.restartPolicy containers.restartPolicyRules", noAgent+"use the pod's restartPolicy, and start a sidecar from the main command"),
	refuse("containers.volumeMounts.subPath containers.volumeMounts.subPathExpr", "ECS mounts whole volumes; use a volume for each path"),
	refuse("containers.volumeMounts.mountPropagation", noHost).unless("None"),
	refuse("containers.volumeMounts.recursiveReadOnly", "ECS has no such mount option; use readOnly alone").unless("Disabled"),
	refuse("containers.volumeMounts.bindMountOptions volumes.emptyDir.mode", "ECS has no such mount option; remove it"),
	refuse("volumes.emptyDir.medium", "a volume that containers share must be on disk; remove medium"),
	refuse("volumes.configMap volumes.secret volumes.downwardAPI volumes.projected volumes.gitRepo volumes.image",
		"ECS cannot put files in a container; write them to an emptyDir from an init container"),
	refuse("volumes.ephemeral volumes.csi volumes.nfs volumes.awsElasticBlockStore volumes.azureDisk "+
		"volumes.azureFile volumes.cephfs volumes.cinder volumes.fc volumes.flexVolume volumes.flocker volumes.gcePersistentDisk "+
		"volumes.glusterfs volumes.iscsi volumes.photonPersistentDisk volumes.portworxVolume volumes.quobyte volumes.rbd volumes.scaleIO "+
		"volumes.storageos volumes.vsphereVolume containers.volumeDevices",
		"the only storage is the task's own disk and EFS; use an emptyDir, or a persistentVolumeClaim that the settings name"),
	refuse("volumes.hostPath hostNetwork hostPID hostIPC containers.ports.hostPort containers.ports.hostIP", noHost),
	refuse("containers.securityContext.privileged", noHost).unless("false"),
	refuse("containers.securityContext.procMount", noHost).unless("Default"),
	refuse("securityContext.seLinuxOptions securityContext.appArmorProfile securityContext.seccompProfile.localhostProfile "+
		"containers.securityContext.seLinuxOptions containers.securityContext.appArmorProfile containers.securityContext.seccompProfile.localhostProfile",
		"Fargate takes no security profiles; remove it"),
	refuse("securityContext.fsGroup securityContext.supplementalGroups", "ECS sets one user and one group; use runAsGroup"),
	refuse("securityContext.supplementalGroupsPolicy", "the image's groups always apply; remove it").unless("Merge"),
	refuse("securityContext.sysctls", "kernel settings are not passed to the task; remove them"),
	refuse("securityContext.windowsOptions containers.securityContext.windowsOptions", "tasks run Linux; remove it"),
	refuse("os.name", "tasks run Linux; use a Linux image").unless("linux"),
	refuse("hostUsers", "Fargate has no user namespaces; use runAsUser").unless("true"),
	refuse("shareProcessNamespace", "only one container runs at a time; remove it").unless("false"),
	refuse("hostname hostnameOverride subdomain hostAliases dnsConfig.nameservers dnsConfig.searches dnsConfig.options",
		"Fargate fixes a task's host name, hosts file and resolver; pass names in the environment"),
	refuse("setHostnameAsFQDN", "Fargate fixes a task's host name; remove it").unless("false"),
	refuse("nodeName", noRoute+"; remove it (an earlier task's fargate-ip-… name is only ignored)"),
	refuse("topologySpreadConstraints schedulingGroup "+nodeTerm+"matchFields affinity.podAffinity."+mandatory,
		noRoute+"; remove it, and choose a pool or zone with nodeSelector"),
	refuse("runtimeClassName overhead", "Fargate has one runtime; remove it"),
	refuse("resourceClaims resources.claims containers.resources.claims", "Fargate has no devices to claim; remove it"),
	refuse("readinessGates evictionResponders", "nothing here takes part in readiness or eviction; remove it"),
	refuse("ephemeralContainers", "a container cannot join a running task; run another pod"),
}
