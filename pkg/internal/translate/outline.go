package translate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farpod/farpod/pkg/internal/fargate"
)

// Outline is as much of a pod as its task definition tells: enough to show its
// status and logs, and not enough to run it again. It has no arguments or environment.
func Outline(d fargate.Definition) corev1.PodSpec {
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Resources: &corev1.ResourceRequirements{Requests: Resources(d.CPU, d.Memory)}}
	if d.RuntimePlatform.CPUArchitecture == "ARM64" {
		spec.NodeSelector = map[string]string{corev1.LabelArchStable: "arm64"}
	}
	for _, volume := range d.Volumes {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume.Name})
	}
	for _, in := range d.Containers {
		c := corev1.Container{Name: in.Name, Image: in.Image, Command: in.EntryPoint, WorkingDir: in.WorkingDirectory}
		for _, mount := range in.MountPoints {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: mount.SourceVolume, MountPath: mount.ContainerPath, ReadOnly: mount.ReadOnly})
		}
		if spec.TerminationGracePeriodSeconds = &in.StopTimeout; in.Essential {
			spec.Containers = append(spec.Containers, c)
		} else {
			spec.InitContainers = append(spec.InitContainers, c)
		}
	}
	return spec
}
