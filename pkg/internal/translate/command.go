package translate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/farpod/farpod/pkg/internal/fargate"
)

// maxExpandedBytes stops references to references from growing without bound.
// Nothing this large fits in a task definition.
const maxExpandedBytes = 1 << 20

func (t *translator) setCommand(c *fargate.Container, in *corev1.Container, at *field.Path) {
	values := expander{values: map[string]string{}, budget: maxExpandedBytes}
	var names []string
	for i, variable := range in.Env {
		if _, seen := values.values[variable.Name]; !seen {
			names = append(names, variable.Name)
		}
		// As under a kubelet, only literal values are expanded, and the last entry of a name wins.
		if variable.ValueFrom == nil {
			values.values[variable.Name] = values.expand(variable.Value)
		} else {
			values.values[variable.Name] = values.spend(t.downward(variable.ValueFrom, in, at.Child("env").Index(i).Child("valueFrom")))
		}
	}
	for _, name := range names {
		c.Environment = append(c.Environment, fargate.Variable{Name: name, Value: values.values[name]})
	}
	for _, word := range slices.Concat(in.Command, in.Args) {
		c.Command = append(c.Command, values.expand(word))
	}
	// RunTask can override the command but not the entry point, so keep that short.
	if len(in.Command) > 0 {
		c.EntryPoint, c.Command = c.Command[:1], c.Command[1:]
	}
	if values.budget < 0 {
		t.refuse(at.Child("env"), fmt.Sprintf("references expand to more than %d bytes, and the limit for a task definition is %d",
			maxExpandedBytes, maxDefinitionBytes))
	}
}

// expander replaces $(NAME) by Kubernetes' rules: an unknown name stays as it
// is written, $$ is one $, and a value is not expanded again.
type expander struct {
	values map[string]string
	budget int
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func (e *expander) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := e.values[match[2:len(match)-1]]; ok {
			return e.spend(value)
		}
		return match
	})
}

func (e *expander) spend(value string) string {
	if e.budget -= len(value); e.budget < 0 {
		return ""
	}
	return value
}

func (t *translator) downward(source *corev1.EnvVarSource, in *corev1.Container, at *field.Path) string {
	switch {
	case source.FieldRef != nil:
		return t.podField(source.FieldRef.FieldPath, at.Child("fieldRef", "fieldPath"))
	case source.ResourceFieldRef != nil:
		return t.resourceField(source.ResourceFieldRef, in, at.Child("resourceFieldRef"))
	default:
		return "" // podspec refuses the other sources.
	}
}

func (t *translator) podField(fieldPath string, at *field.Path) string {
	name, key, _ := strings.Cut(strings.TrimSuffix(fieldPath, "']"), "['")
	switch name {
	case "metadata.name":
		return t.pod.Name
	case "metadata.namespace":
		return t.pod.Namespace
	case "metadata.uid":
		return string(t.pod.UID)
	case "metadata.labels":
		return t.pod.Labels[key]
	case "metadata.annotations":
		return t.pod.Annotations[key]
	case "spec.serviceAccountName":
		return cmp.Or(t.pod.Spec.ServiceAccountName, "default")
	default:
		t.refuse(at, fieldPath+" is not known until the task has started; read the address from $ECS_CONTAINER_METADATA_URI_V4")
		return ""
	}
}

func (t *translator) resourceField(ref *corev1.ResourceFieldSelector, in *corev1.Container, at *field.Path) string {
	if ref.ContainerName != "" {
		all := slices.Concat(t.pod.Spec.InitContainers, t.pod.Spec.Containers)
		i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == ref.ContainerName })
		if i < 0 {
			t.refuse(at.Child("containerName"), "the pod has no container of this name, so it could never start")
			return ""
		}
		in = &all[i]
	}
	kind, rest, _ := strings.Cut(ref.Resource, ".")
	name := corev1.ResourceName(rest)
	value := amount(in.Resources.Requests, name)
	if kind == "limits" {
		// With no limit Kubernetes gives the node's capacity, which here is the task's.
		capacity := map[corev1.ResourceName]int64{
			corev1.ResourceCPU:              t.size.CPU * 1000 / 1024,
			corev1.ResourceMemory:           t.size.MemoryMiB * mebibyte,
			corev1.ResourceEphemeralStorage: t.size.DiskGiB * gibibyte,
		}
		value = cmp.Or(amount(in.Resources.Limits, name), capacity[name])
	}
	divisor := ref.Divisor
	if divisor.IsZero() {
		divisor.Set(1)
	}
	return strconv.FormatInt(divideUp(value, amount(corev1.ResourceList{name: divisor}, name)), 10)
}
