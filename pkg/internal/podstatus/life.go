// Package podstatus works out what a pod's tasks mean for it: whether it is
// over or starts again, and the status that a kubelet would report. It is pure:
// no clock, no I/O.
package podstatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farpod/farpod/pkg/internal/delay"
	"github.com/farpod/farpod/pkg/internal/fargate"
)

// The reasons that farpod gives to StopTask. They come back in the task's
// record, which is how it tells its own stops from other people's.
const (
	ownStop        = "farpod: "
	StopDeleted    = ownStop + "the pod was deleted"
	StopDeadline   = ownStop + "the pod passed its activeDeadlineSeconds"
	StopInitFailed = ownStop + "an init container failed"
	StopStray      = ownStop + "the pod no longer counts on this task"
)

// The kubelet's reasons that other packages act on.
const (
	CrashLoopBackOff = "CrashLoopBackOff"
	DeadlineExceeded = "DeadlineExceeded"
	StartError       = "StartError"
	StatusUnknown    = "ContainerStatusUnknown"
)

// The kubelet's restart back-off. The first restart does not wait.
const (
	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
	backOffReset = 10 * time.Minute
)

// Life is all that is known of a pod's tasks. It is stored.
type Life struct {
	// StartTime is when the first task was created.
	StartTime time.Time `json:"startTime,omitzero"`
	// Task is the newest record of the current task, if there is one.
	Task *fargate.Task `json:"task,omitempty"`
	// Ran is set once any record of the current task has shown a container start.
	Ran  bool   `json:"ran,omitempty"`
	IP   string `json:"ip,omitempty"`
	IPv6 string `json:"ipv6,omitempty"`
	Node string `json:"node,omitempty"`
	// Past holds each container's runs in the tasks that are over.
	Past map[string]Runs `json:"past,omitempty"`
	// Crashes and FailedStarts count in a row, for the back-offs.
	Crashes      int   `json:"crashes,omitempty"`
	FailedStarts int   `json:"failedStarts,omitempty"`
	Hold         *Hold `json:"hold,omitempty"`
	End          *End  `json:"end,omitempty"`
}

// Runs is a container's finished runs.
type Runs struct {
	Count      int32                            `json:"count"`
	ImageID    string                           `json:"imageID,omitempty"`
	Last       *corev1.ContainerStateTerminated `json:"last,omitempty"`
	BeforeLast *corev1.ContainerStateTerminated `json:"beforeLast,omitempty"`
}

// Hold is why nothing is running. Without a Container, ECS gave no task.
type Hold struct {
	Container string `json:"container,omitempty"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	// AfterSuccess is set for the back-off that follows a good run.
	AfterSuccess bool `json:"afterSuccess,omitempty"`
}

// End is a pod's final result.
type End struct {
	Phase   corev1.PodPhase `json:"phase"`
	Reason  string          `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Disrupted is set when AWS took the task away.
	Disrupted bool `json:"disrupted,omitempty"`
	// Interrupted is set if the pod was deleted before it had ended by itself.
	Interrupted bool `json:"interrupted,omitempty"`
}

// Observe takes a record of the current task, unless it has one that is as new.
func (l *Life) Observe(task fargate.Task) (newer bool) {
	if l.Task != nil && !task.NewerThan(*l.Task) {
		return false
	}
	l.Task = &task
	if l.StartTime.IsZero() {
		l.StartTime = task.CreatedAt
	}
	if task.IP != "" {
		l.IP, l.IPv6, l.Node = task.IP, task.IPv6, fargate.NodeName(task.IP, task.Region())
	}
	l.Ran = l.Ran || !task.StartedAt.IsZero() || slices.ContainsFunc(task.Containers, func(c fargate.ContainerState) bool {
		return c.ExitCode != nil || c.LastStatus == fargate.Running
	})
	if l.Hold != nil && (l.Ran || l.Hold.Container == "") {
		l.Hold = nil
	}
	return true
}

// Deadline is when the pod must stop, or zero.
func (l *Life) Deadline(pod *corev1.Pod) time.Time {
	if pod.Spec.ActiveDeadlineSeconds == nil || l.StartTime.IsZero() {
		return time.Time{}
	}
	return l.StartTime.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds) * time.Second)
}

// StopReason says why the pod must not run, or is empty. A nil pod is one that is gone.
func (l *Life) StopReason(pod *corev1.Pod, now time.Time) string {
	switch {
	case pod == nil || pod.DeletionTimestamp != nil:
		return StopDeleted
	case !l.Deadline(pod).IsZero() && !now.Before(l.Deadline(pod)):
		return StopDeadline
	case l.Task != nil && l.Task.DesiredStatus != fargate.Stopped && initFailed(pod, *l.Task):
		return StopInitFailed // ECS has been known to leave such a task pending for ever.
	default:
		return ""
	}
}

// Abandon ends a pod that has no task and, for the StopReason given, will get none.
func (l *Life) Abandon(reason string) {
	l.End = &End{Phase: corev1.PodFailed, Interrupted: reason == StopDeleted}
	if l.Hold != nil && l.Hold.Reason == CrashLoopBackOff { // The last run is now the result.
		if l.Hold.AfterSuccess {
			l.End.Phase = corev1.PodSucceeded
		}
		l.Hold = nil
	}
	if reason == StopDeadline {
		l.End = deadlineExceeded()
	}
}

func deadlineExceeded() *End {
	return &End{Phase: corev1.PodFailed, Reason: DeadlineExceeded, Message: "Pod was active on the node longer than the specified deadline"}
}

// Lose makes the current task count as over, with its result unknown.
func (l *Life) Lose(taskARN, why string, now time.Time) {
	lost := fargate.Task{ARN: taskARN, CreatedAt: now}
	if l.Task != nil {
		lost = *l.Task
	}
	lost.LastStatus, lost.StoppedAt = fargate.Stopped, now
	lost.StoppedReason = cmp.Or(lost.StoppedReason, why)
	l.Task, l.Ran = &lost, true // It may have.
}

// Conclude closes the current task, which is over. Either it sets End, or it
// returns when to launch the next.
func (l *Life) Conclude(pod *corev1.Pod) (relaunchAt time.Time) {
	task, ran := *l.Task, l.Ran
	l.Task, l.Ran, l.Hold = nil, false, nil
	last, undecided := l.recordRuns(pod, task)
	cause, over := task.Cause(), finishedAt(task)
	never, deleted := pod.Spec.RestartPolicy == corev1.RestartPolicyNever, pod.DeletionTimestamp != nil

	notStarted := undecided && (cause == fargate.PullFailed || cause == fargate.SetupFailed)
	if notStarted && !deleted && (!ran || !never) {
		l.Hold = startHold(task, last, l.FailedStarts)
		l.FailedStarts++
		return over.Add(delay.Doubling(l.FailedStarts-1, firstBackOff, maxBackOff))
	}
	l.FailedStarts = 0
	if undecided {
		l.addRun(last, task, unknownResult(task, last))
	}

	result := l.Past[last.Name].Last
	end := l.verdict(pod, task, !undecided && result.ExitCode == 0)
	if undecided && end.Reason == "" {
		end.Message = task.StoppedReason
	}
	forced := end.Reason != "" && !end.Disrupted
	if never || deleted || forced || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && end.Phase == corev1.PodSucceeded {
		l.End, end.Interrupted = end, task.StoppedReason == StopDeleted || deleted && (undecided || !never && end.Phase == corev1.PodFailed)
		return time.Time{}
	}

	if result.FinishedAt.Sub(result.StartedAt.Time) >= backOffReset {
		l.Crashes = 0
	}
	if l.Crashes++; l.Crashes == 1 {
		return over
	}
	wait := delay.Doubling(l.Crashes-2, firstBackOff, maxBackOff)
	l.Hold = &Hold{Container: last.Name, AfterSuccess: end.Phase == corev1.PodSucceeded, Reason: CrashLoopBackOff, Message: fmt.Sprintf(
		"back-off %s restarting failed container=%s pod=%s_%s(%s)", wait, last.Name, pod.Name, pod.Namespace, pod.UID)}
	return over.Add(wait)
}

// verdict is the pod's result if this task is its last. A program that exits 0
// on SIGTERM has not succeeded when the signal came from outside.
func (l *Life) verdict(pod *corev1.Pod, task fargate.Task, exitedZero bool) *End {
	deadline := l.Deadline(pod)
	switch cause := task.Cause(); {
	case task.StoppedReason == StopDeadline, !deadline.IsZero() && finishedAt(task).After(deadline):
		return deadlineExceeded()
	case cause == fargate.Interrupted:
		return &End{Phase: corev1.PodFailed, Reason: "Terminated", Message: task.StoppedReason, Disrupted: true}
	case cause == fargate.Requested && !strings.HasPrefix(task.StoppedReason, ownStop):
		return &End{Phase: corev1.PodFailed, Reason: "TaskStopped", Message: "The ECS task was stopped from outside: " + task.StoppedReason}
	case exitedZero:
		return &End{Phase: corev1.PodSucceeded}
	default:
		return &End{Phase: corev1.PodFailed}
	}
}

// recordRuns adds the task's results in the pod's order, up to the container
// that ended it, which it returns. Undecided means that ECS has no result for that one.
func (l *Life) recordRuns(pod *corev1.Pod, task fargate.Task) (last corev1.Container, undecided bool) {
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		result := terminated(task, c, i < len(pod.Spec.InitContainers))
		if result == nil {
			return c, true
		}
		l.addRun(c, task, result)
		// ECS can make up exit codes for the containers behind a failed one.
		if last = c; result.ExitCode != 0 {
			break
		}
	}
	return last, false
}

func (l *Life) addRun(c corev1.Container, task fargate.Task, result *corev1.ContainerStateTerminated) {
	if l.Past == nil {
		l.Past = map[string]Runs{}
	}
	before := l.Past[c.Name]
	l.Past[c.Name] = Runs{Count: before.Count + 1, ImageID: imageID(task, c), Last: result, BeforeLast: before.Last}
}

func startHold(task fargate.Task, next corev1.Container, earlierFailures int) *Hold {
	hold := &Hold{Container: next.Name, Reason: "ContainerCreating", Message: task.StoppedReason}
	if task.Cause() != fargate.PullFailed {
		return hold
	}
	if i := slices.IndexFunc(task.Containers, fargate.ContainerState.PullFailed); i >= 0 {
		hold.Container, hold.Message = task.Containers[i].Name, task.Containers[i].Reason
	}
	if hold.Reason = "ErrImagePull"; earlierFailures > 0 {
		hold.Reason = "ImagePullBackOff"
	}
	return hold
}
