package containers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/farpod/farpod/pkg/internal/local/runner"
)

type sandbox struct {
	*Runtime
	task   runner.Task
	holder string
}

// Prepare implements runner.Runtime.
func (r *Runtime) Prepare(ctx context.Context, task runner.Task) (runner.Sandbox, error) {
	for _, c := range task.Containers {
		if err := r.ensureImage(ctx, c); err != nil {
			return nil, &runner.PullError{Container: c.Name, Err: err}
		}
	}
	s := &sandbox{Runtime: r, task: task}
	// Not cut short by a stop: the engine would finish a create that we then knew nothing of.
	if err := s.build(context.WithoutCancel(ctx), task); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *sandbox) labels() map[string]string {
	return map[string]string{ownerLabel: s.Owner, taskLabel: s.task.ID}
}

func (s *sandbox) name(of string) string { return "farpod-" + s.task.ID + "-" + of }

func (s *sandbox) build(ctx context.Context, task runner.Task) error {
	if err := s.ensurePauseImage(ctx); err != nil {
		return fmt.Errorf("importing %s: %w", pauseImage, err)
	}
	for _, volume := range task.Volumes {
		if _, err := s.engine.VolumeCreate(ctx, client.VolumeCreateOptions{Name: s.name(volume), Labels: s.labels()}); err != nil {
			return fmt.Errorf("creating volume %s: %w", volume, err)
		}
	}
	host := &container.HostConfig{ReadonlyRootfs: true, CapDrop: []string{"ALL"}, Sysctls: sysctls(task.Containers[0], true)}
	if s.Offline {
		host.NetworkMode = "none"
	}
	created, err := s.engine.ContainerCreate(ctx, client.ContainerCreateOptions{
		Name:       "farpod-" + s.task.ID,
		Config:     &container.Config{Image: pauseImage, Entrypoint: []string{"/pause"}, Labels: s.labels()},
		HostConfig: host,
	})
	if s.holder = created.ID; err == nil {
		_, err = s.engine.ContainerStart(ctx, s.holder, client.ContainerStartOptions{})
	}
	if err != nil {
		return fmt.Errorf("making the task's network (--offline needs none): %w", err)
	}
	return nil
}

func (s *sandbox) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return s.remove(ctx, taskLabel+"="+s.task.ID)
}

func (s *sandbox) Run(stop context.Context, c runner.Container, output io.Writer, started func()) (runner.Exit, error) {
	ctx := context.WithoutCancel(stop)
	created, err := s.engine.ContainerCreate(ctx, s.spec(c))
	if err != nil {
		return runner.Exit{}, err
	}
	// Attached before the start, so that no output is missed, whatever the engine's log driver.
	attached, err := s.engine.ContainerAttach(ctx, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err == nil {
		defer attached.Close()
	}
	// Podman refuses to attach to a container that cannot start, and only starting it says why.
	if _, err := s.engine.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return runner.Exit{}, err
	}
	if started(); err != nil {
		return runner.Exit{}, fmt.Errorf("attaching to the container: %w", err)
	}
	defer context.AfterFunc(stop, func() {
		if _, err := s.engine.ContainerStop(ctx, created.ID, client.ContainerStopOptions{Timeout: new(int(c.StopTimeout.Seconds()))}); err != nil {
			s.Log.WarnContext(ctx, "container not stopped", "container", s.name(c.Name), "error", err)
		}
	})()
	if _, err := stdcopy.StdCopy(output, output, attached.Reader); err != nil {
		s.Log.WarnContext(ctx, "container output cut short", "container", s.name(c.Name), "error", err)
	}
	wait := s.engine.ContainerWait(ctx, created.ID, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case err := <-wait.Error:
		return runner.Exit{}, err
	case result := <-wait.Result:
		inspected, err := s.engine.ContainerInspect(ctx, created.ID, client.ContainerInspectOptions{})
		return runner.Exit{Code: int(result.StatusCode), OOMKilled: err == nil && inspected.Container.State.OOMKilled}, nil
	}
}

func (s *sandbox) spec(c runner.Container) client.ContainerCreateOptions {
	const mebibyte = 1 << 20
	host := &container.HostConfig{
		NetworkMode:    container.NetworkMode("container:" + s.holder),
		ReadonlyRootfs: c.ReadOnlyRoot,
		Sysctls:        sysctls(c, false),
		CapAdd:         c.CapAdd,
		CapDrop:        c.CapDrop,
		Resources:      container.Resources{Memory: c.MemMiB * mebibyte, MemorySwap: c.MemMiB * mebibyte},
	}
	if s.task.SharePIDs {
		host.PidMode = container.PidMode("container:" + s.holder)
	}
	if c.CPUShares > 0 {
		host.CPUShares = max(c.CPUShares, 2) // The kernel's least.
	}
	for _, m := range c.Mounts {
		volume := s.name(m.Volume)
		if m.FileSystem != "" { // The engine makes it on first use. It has no label, so it is never removed.
			volume = "farpod-" + s.Owner + "-" + m.FileSystem
		}
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: volume, Target: m.Path, ReadOnly: m.ReadOnly, VolumeOptions: &mount.VolumeOptions{NoCopy: true}})
	}
	spec := client.ContainerCreateOptions{Name: s.name(c.Name), HostConfig: host, Config: &container.Config{
		Image: c.Image, Entrypoint: c.EntryPoint, Cmd: c.Command, Env: c.Env, WorkingDir: c.WorkingDir, User: c.User, Labels: s.labels(),
	}}
	s.supplyAgent(c, &spec)
	return spec
}

// sysctls gives those of the network, which are for its holder to set, or the others.
func sysctls(c runner.Container, network bool) map[string]string {
	chosen := maps.Clone(c.Sysctls)
	maps.DeleteFunc(chosen, func(name, _ string) bool { return strings.HasPrefix(name, "net.") != network })
	return chosen
}
