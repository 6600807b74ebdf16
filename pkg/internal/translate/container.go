package translate

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/farpod/farpod/pkg/internal/fargate"
)

const (
	minStopTimeout = 2
	maxStopTimeout = 120
	maxImageBytes  = 255
)

func (t *translator) container(in *corev1.Container, at *field.Path, after []fargate.Dependency) fargate.Container {
	c := fargate.Container{
		Name:             in.Name,
		Image:            in.Image,
		Login:            fargate.RepositoryCredentials{SecretARN: t.logins[in.Image]},
		DependsOn:        after,
		WorkingDirectory: in.WorkingDir,
		StopTimeout:      min(max(*t.pod.Spec.TerminationGracePeriodSeconds, minStopTimeout), maxStopTimeout),
		LogConfiguration: fargate.LogConfiguration{LogDriver: "awslogs", Options: map[string]string{
			"awslogs-group":         t.deployment.LogGroup,
			"awslogs-region":        t.deployment.Region,
			"awslogs-stream-prefix": fargate.LogStreamPrefix,
			"mode":                  "blocking", // The default drops lines under load.
		}},
	}
	if name, _, _ := strings.Cut(in.Image, "@"); len(name) > maxImageBytes {
		t.refuse(at.Child("image"), fmt.Sprintf("ECS takes image references of up to %d characters; use a shorter name or tag", maxImageBytes))
	}
	t.checkResourceNames(in.Resources, at.Child("resources"))
	t.setCommand(&c, in, at)
	t.setSecurity(&c, in, at)
	for _, port := range in.Ports {
		mapping := fargate.PortMapping{ContainerPort: port.ContainerPort, Protocol: strings.ToLower(string(port.Protocol))}
		if !t.ports[mapping] { // ECS refuses a port that a task declares twice.
			t.ports[mapping] = true
			c.PortMappings = append(c.PortMappings, mapping)
		}
	}
	for i, mount := range in.VolumeMounts {
		c.MountPoints = append(c.MountPoints, fargate.MountPoint{
			SourceVolume: mount.Name, ContainerPath: path.Join("/", mount.MountPath), ReadOnly: mount.ReadOnly || t.readOnly[mount.Name],
		})
		if uid, _, _ := strings.Cut(c.User, ":"); uid != "" && uid != "0" && !mount.ReadOnly && t.isEmptyDir(mount.Name) {
			t.warn(at.Child("volumeMounts").Index(i), "on Fargate an emptyDir belongs to root with mode 0755, so user "+uid+
				" cannot write to it unless the image declares a VOLUME there or a root init container changes its mode")
		}
	}
	return c
}

func (t *translator) checkResourceNames(r corev1.ResourceRequirements, at *field.Path) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Limits)), maps.Keys(r.Requests))
	slices.Sort(names)
	for _, name := range names {
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
			continue
		}
		kind := "requests"
		if _, ok := r.Limits[name]; ok {
			kind = "limits"
		}
		t.refuse(at.Child(kind).Key(string(name)), "Fargate offers only cpu, memory and ephemeral-storage; remove it")
	}
}

func (t *translator) setSecurity(c *fargate.Container, in *corev1.Container, at *field.Path) {
	own := ptr.Deref(in.SecurityContext, corev1.SecurityContext{})
	shared := ptr.Deref(t.pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	source := func(isOwn bool, name string) *field.Path {
		if isOwn {
			return at.Child("securityContext", name)
		}
		return specPath.Child("securityContext", name)
	}

	user, group := cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsGroup, shared.RunAsGroup)
	switch {
	case user != nil && group != nil:
		c.User = fmt.Sprintf("%d:%d", *user, *group)
	case user != nil:
		c.User = strconv.FormatInt(*user, 10)
	case group != nil:
		t.refuse(source(own.RunAsGroup != nil, "runAsGroup"), "ECS cannot set a group without a user; set runAsUser too")
	}
	if ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false) && ptr.Deref(user, 0) == 0 {
		t.refuse(source(own.RunAsNonRoot != nil, "runAsNonRoot"), "the image's own user cannot be checked; set runAsUser to a user other than 0")
	}
	c.ReadonlyRootFilesystem = ptr.Deref(own.ReadOnlyRootFilesystem, false)
	if own.Capabilities != nil {
		c.LinuxParameters = t.capabilities(own.Capabilities, at.Child("securityContext", "capabilities"))
	}
}

// droppable is the list in the ECS API reference for KernelCapabilities.
var droppable = strings.Fields(`ALL AUDIT_CONTROL AUDIT_WRITE BLOCK_SUSPEND CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID
	IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW
	SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE
	SYS_TIME SYS_TTY_CONFIG SYSLOG WAKE_ALARM`)

func (t *translator) capabilities(in *corev1.Capabilities, at *field.Path) *fargate.LinuxParameters {
	if len(in.Add)+len(in.Drop) == 0 {
		return nil
	}
	convert := func(names []corev1.Capability, allowed []string, at *field.Path, why string) (out []string) {
		for i, name := range names {
			out = append(out, strings.TrimPrefix(strings.ToUpper(string(name)), "CAP_"))
			if !slices.Contains(allowed, out[i]) {
				t.refuse(at.Index(i), why)
			}
		}
		return out
	}
	return &fargate.LinuxParameters{Capabilities: fargate.Capabilities{
		Add:  convert(in.Add, []string{"SYS_PTRACE"}, at.Child("add"), "Fargate can add only SYS_PTRACE; remove it"),
		Drop: convert(in.Drop, droppable, at.Child("drop"), "ECS does not know this capability; check its spelling or drop ALL"),
	}}
}
