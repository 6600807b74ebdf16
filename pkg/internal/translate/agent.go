package translate

import (
	"slices"

	"github.com/farpod/farpod/pkg/internal/fargate"
	"github.com/farpod/farpod/pkg/internal/podconfig"
	"github.com/farpod/farpod/pkg/internal/supervisor/wire"
)

const (
	agentContainers = 2
	// agentStopSeconds is added to the grace period, for a last kill and a last report.
	agentStopSeconds = 10
)

// supervise puts the agent in front of each of the pod's containers, and adds its own two.
// Those reserve nothing, so they never make the task larger.
func (t *translator) supervise(d *fargate.Definition) {
	installed := []fargate.Dependency{{ContainerName: wire.InstallContainer, Condition: "SUCCESS"}}
	control := fargate.MountPoint{SourceVolume: wire.ControlVolume, ContainerPath: wire.ControlDir}
	own := func(name, part string) fargate.Container {
		return fargate.Container{
			Name: name, Image: t.deployment.Agent, EntryPoint: []string{wire.ImageProgram, part}, User: "0", ReadonlyRootFilesystem: true,
			MountPoints: []fargate.MountPoint{control}, StopTimeout: t.stopTimeout(), LogConfiguration: t.logs(),
		}
	}
	agent := own(wire.AgentContainer, "supervise")
	agent.Essential, agent.DependsOn = true, installed
	agent.Environment = []fargate.Variable{
		{Name: wire.EnvServer, Value: t.deployment.Server}, {Name: wire.EnvClusterID, Value: t.deployment.ClusterID}, {Name: wire.EnvPod, Value: string(t.pod.UID)},
	}
	for _, volume := range d.Volumes {
		if volume.EFS == nil {
			agent.MountPoints = append(agent.MountPoints, fargate.MountPoint{SourceVolume: volume.Name, ContainerPath: wire.VolumesDir + "/" + volume.Name})
		}
	}
	for i := range d.Containers {
		c := &d.Containers[i]
		// ECS starts them all at once, and would stop them in an order of its own if one waited for another.
		c.EntryPoint, c.DependsOn = wire.Shim(podconfig.Role(&t.pod.Spec, i), c.Name), installed
		c.MountPoints = append(c.MountPoints, fargate.MountPoint{SourceVolume: wire.ControlVolume, ContainerPath: wire.ControlDir, ReadOnly: true})
	}
	d.Volumes = append(d.Volumes, fargate.Volume{Name: wire.ControlVolume})
	d.Containers = slices.Concat(d.Containers, []fargate.Container{own(wire.InstallContainer, "install"), agent})
}
