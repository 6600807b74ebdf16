// Package translate turns a pod into a task definition and a RunTask request.
// It is pure: no clock, no I/O. The pod must have its defaults and be valid.
package translate

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/farpod/farpod/pkg/config"
	"github.com/farpod/farpod/pkg/internal/fargate"
)

// ECS's limits, none of which can be raised.
const (
	maxOverrideBytes = 8192
	// ECS allows 64 KiB, and its own additions count too.
	maxDefinitionBytes = 62 << 10
	maxContainers      = 10
)

// Plan is how a pod runs.
type Plan struct {
	Definition fargate.Definition
	// Runs are the ways to start it, the preferred one first. They lack what belongs
	// to an attempt: the definition's ARN, the token and startedBy.
	Runs []fargate.Run
	// Warnings say where the task will differ from what the pod asks.
	Warnings []string
}

var specPath = field.NewPath("spec")

var architectures = map[string]string{"amd64": "X86_64", "arm64": "ARM64"}

// translator gathers every refusal, so that the user gets them all at once.
type translator struct {
	pod        *corev1.Pod
	deployment config.Deployment
	logins     map[string]string
	size       Size
	placement  placement
	// readOnly holds the volumes that no mount may write to.
	readOnly map[string]bool
	ports    map[fargate.PortMapping]bool
	refusals field.ErrorList
	warnings []string
}

func (t *translator) refuse(path *field.Path, why string) {
	if refusal := field.Forbidden(path, why); !slices.ContainsFunc(t.refusals, func(e *field.Error) bool { return *e == *refusal }) {
		t.refusals = append(t.refusals, refusal)
	}
}

func (t *translator) warn(path *field.Path, what string) {
	t.warnings = append(t.warnings, path.String()+": "+what)
}

// Pod plans a pod's task, or says which of its values Fargate cannot take.
// Fields that are refused whatever their value are podspec's to report.
// logins holds the ARNs of registry passwords, by image.
func Pod(pod *corev1.Pod, deployment config.Deployment, logins map[string]string) (Plan, field.ErrorList) {
	t := &translator{pod: pod, deployment: deployment, logins: logins, readOnly: map[string]bool{}, ports: map[fargate.PortMapping]bool{}}
	t.size, t.refusals = SizeOf(&pod.Spec)
	t.placement = t.place()
	definition := t.definition()
	overrides := t.moveToOverrides(&definition)
	var runs []fargate.Run
	for _, o := range t.placement.offers {
		runs = append(runs, t.run(o, overrides))
	}
	if size := len(encode(definition)); size > maxDefinitionBytes {
		t.refuse(t.largestText(definition), fmt.Sprintf(
			"commands, arguments and environment make a task definition of %d bytes, and the limit is %d; have the container fetch large values",
			size, maxDefinitionBytes))
	}
	hash := sha256.Sum256(encode(definition))
	definition.Family = deployment.Name + "-" + hex.EncodeToString(hash[:16])
	return Plan{Definition: definition, Runs: runs, Warnings: t.warnings}, t.refusals
}

func (t *translator) definition() fargate.Definition {
	spec := &t.pod.Spec
	d := fargate.Definition{
		RequiresCompatibilities: []string{"FARGATE"},
		NetworkMode:             "awsvpc",
		CPU:                     strconv.FormatInt(t.size.CPU, 10),
		Memory:                  strconv.FormatInt(t.size.MemoryMiB, 10),
		RuntimePlatform:         fargate.RuntimePlatform{CPUArchitecture: architectures[t.placement.architecture], OperatingSystemFamily: "LINUX"},
		ExecutionRoleARN:        t.deployment.ExecutionRole,
		TaskRoleARN:             t.taskRole(),
	}
	if disk := max(t.size.DiskGiB, int64(t.placement.pool.DiskGiB)); disk > defaultDiskGiB {
		d.EphemeralStorage = &fargate.EphemeralStorage{SizeInGiB: disk}
	}
	for i, volume := range spec.Volumes {
		d.Volumes = append(d.Volumes, t.volume(volume, specPath.Child("volumes").Index(i)))
	}
	if len(spec.Containers) > 1 {
		t.refuse(specPath.Child("containers").Index(1),
			"only one app container is supported, because ECS stops a task when the first one exits; use init containers or a pod for each")
	}
	if count := len(spec.InitContainers) + len(spec.Containers); count > maxContainers {
		t.refuse(specPath.Child("initContainers"), fmt.Sprintf("the pod has %d containers and an ECS task holds %d; merge some", count, maxContainers))
		return d
	}
	if grace := *spec.TerminationGracePeriodSeconds; grace > maxStopTimeout {
		t.warn(specPath.Child("terminationGracePeriodSeconds"),
			fmt.Sprintf("Fargate kills a container %d seconds after SIGTERM, not %d", maxStopTimeout, grace))
	}

	var after []fargate.Dependency
	for i := range spec.InitContainers {
		c := t.container(&spec.InitContainers[i], specPath.Child("initContainers").Index(i), after)
		d.Containers = append(d.Containers, c)
		after = []fargate.Dependency{{ContainerName: c.Name, Condition: "SUCCESS"}}
	}
	for i := range spec.Containers {
		c := t.container(&spec.Containers[i], specPath.Child("containers").Index(i), after)
		c.Essential = true
		// Only here: ECS would add the init containers' figures to the task's total.
		setResources(&c, spec.Containers[i].Resources)
		d.Containers = append(d.Containers, c)
	}
	return d
}

// moveToOverrides takes what differs between runs out of the definition, so
// that they share it. If that is too much for overrides, it stays.
func (t *translator) moveToOverrides(d *fargate.Definition) fargate.Overrides {
	var overrides fargate.Overrides
	for _, c := range d.Containers {
		if len(c.Command)+len(c.Environment) > 0 {
			overrides.Containers = append(overrides.Containers, fargate.Override{Name: c.Name, Command: c.Command, Environment: c.Environment})
		}
	}
	// ECS measures its own rendering, which adds empty lists to each override.
	const margin = 128
	if len(encode(overrides))+margin*len(d.Containers) > maxOverrideBytes {
		return fargate.Overrides{}
	}
	for i := range d.Containers {
		d.Containers[i].Command, d.Containers[i].Environment = nil, nil
	}
	return overrides
}

// largestText is the field to blame for a definition that is too large.
func (t *translator) largestText(d fargate.Definition) *field.Path {
	blamed, most := specPath, 0
	inits := len(t.pod.Spec.InitContainers)
	for i, c := range d.Containers {
		path := specPath.Child("containers").Index(i - inits)
		if i < inits {
			path = specPath.Child("initContainers").Index(i)
		}
		if size := len(encode(c.Environment)); size > most {
			blamed, most = path.Child("env"), size
		}
		if size := len(encode(c.Command)) + len(encode(c.EntryPoint)); size > most {
			blamed, most = path.Child("args"), size
		}
	}
	return blamed
}

func encode[T fargate.Definition | fargate.Overrides | []fargate.Variable | []string](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings and numbers always encode.
	return out.Bytes()
}
