package pod

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farpod/farpod/pkg/internal/fargate"
)

// Events are queued by whichever call wins the write that they describe, so
// each is recorded at most once. They are written last, and may be lost.

func (s *sync) event(kind, reason, container, message string) {
	if s.pod == nil {
		return
	}
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.pod.Namespace, Name: s.pod.Name, UID: s.pod.UID}
	if slices.ContainsFunc(s.pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container }) {
		about.FieldPath = "spec.initContainers{" + container + "}"
	} else if container != "" {
		about.FieldPath = "spec.containers{" + container + "}"
	}
	s.events = append(s.events, corev1.Event{InvolvedObject: about, Type: kind, Reason: reason, Message: message})
}

func (s *sync) flushEvents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for _, e := range s.events {
		if err := s.Events.Record(ctx, e); err != nil {
			s.Log.WarnContext(ctx, "event not recorded", "namespace", s.key.Namespace, "pod", s.key.Name, "reason", e.Reason, "error", err)
		}
	}
}

func (s *sync) concludedEvents(task fargate.Task) {
	life := s.stored.Value.Life
	kind := corev1.EventTypeWarning
	if task.StopCode == "EssentialContainerExited" || s.pod.DeletionTimestamp != nil {
		kind = corev1.EventTypeNormal
	}
	s.event(kind, "TaskStopped", "", "The ECS task stopped: "+task.StoppedReason)
	switch hold := life.Hold; {
	case life.End != nil && life.End.Reason == "DeadlineExceeded":
		s.event(corev1.EventTypeWarning, life.End.Reason, "", life.End.Message)
	case hold != nil && hold.Reason == "CrashLoopBackOff":
		s.event(corev1.EventTypeWarning, "BackOff", hold.Container, "Back-off restarting failed container "+hold.Container)
	case hold != nil && task.Cause() == fargate.PullFailed:
		s.event(corev1.EventTypeWarning, "Failed", hold.Container, "Failed to pull image: "+hold.Message)
	}
}

// statusEvents tells of what is new in a status. They go first, being the earliest.
func (s *sync) statusEvents(before, after *corev1.Pod) {
	later := s.events
	s.events = nil
	if after.Spec.NodeName != before.Spec.NodeName {
		s.event(corev1.EventTypeNormal, "Scheduled", "", fmt.Sprintf("Successfully assigned %s/%s to %s", after.Namespace, after.Name, after.Spec.NodeName))
	}
	known := map[string]bool{"": true}
	for _, status := range slices.Concat(before.Status.InitContainerStatuses, before.Status.ContainerStatuses) {
		known[status.ContainerID] = true
	}
	for _, status := range slices.Concat(after.Status.InitContainerStatuses, after.Status.ContainerStatuses) {
		result := status.State.Terminated
		if status.State.Waiting != nil {
			result = status.LastTerminationState.Terminated
		}
		switch {
		case known[status.ContainerID]:
		case result != nil && (result.Reason == "StartError" || result.Reason == "ContainerStatusUnknown"):
			s.event(corev1.EventTypeWarning, "Failed", status.Name, "Error: "+result.Message)
		default:
			s.event(corev1.EventTypeNormal, "Started", status.Name, "Started container "+status.Name)
		}
	}
	s.events = append(s.events, later...)
}
