// Package pod runs pods as ECS tasks. Every entry point reads the current state
// and takes the next step, so any call may be repeated, run beside another or
// die half-way.
package pod

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farpod/farpod/pkg/config"
	"github.com/farpod/farpod/pkg/internal/control/taskdef"
	"github.com/farpod/farpod/pkg/internal/control/wakeup"
	"github.com/farpod/farpod/pkg/internal/delay"
	"github.com/farpod/farpod/pkg/internal/fargate"
	"github.com/farpod/farpod/pkg/internal/podstatus"
	"github.com/farpod/farpod/pkg/internal/registry/event"
	podregistry "github.com/farpod/farpod/pkg/internal/registry/pod"
	"github.com/farpod/farpod/pkg/internal/store/kv"
)

const (
	// visibilityLag is how long AWS says that a new task may be missing from lists and describes.
	visibilityLag = 5 * time.Minute
	maxConflicts  = 20
)

// Controller launches and stops tasks, and keeps pods' statuses true.
type Controller struct {
	Deployment  config.Deployment
	DB          kv.Backend
	Pods        *podregistry.REST
	Events      *event.REST
	Cluster     *fargate.Cluster
	Definitions taskdef.Registry
	WakeUps     wakeup.Queue
	Log         *slog.Logger
}

// Sync brings a pod and its task as far as they can go now, and schedules the
// next look. With a UID in the key it also cleans up after a pod that is gone.
func (c *Controller) Sync(ctx context.Context, key wakeup.Key) error {
	return (&sync{Controller: c, key: key}).run(ctx)
}

// Record stores a task's state change and syncs its pod. Other people's tasks are ignored.
func (c *Controller) Record(ctx context.Context, task fargate.Task) error {
	uid, l, err := c.observe(ctx, task)
	if err != nil || l == nil || !l.ClosedAt.IsZero() {
		return err
	}
	// Also for a duplicate: the first delivery may have died before this point.
	return c.Sync(ctx, l.key(uid))
}

// Observe stores what a describe has just said of a task, and stops the task if
// it runs for an attempt that was given up. The caller syncs the pod.
func (c *Controller) Observe(ctx context.Context, task fargate.Task) error {
	_, l, err := c.observe(ctx, task)
	if _, number, _ := c.owner(task); err == nil && l != nil && task.DesiredStatus != fargate.Stopped && l.disowns(number, task) {
		return c.stopTask(ctx, l, task.ARN, podstatus.StopStray)
	}
	return err
}

// observe returns a nil ledger for a task that no pod of ours accounts for.
func (c *Controller) observe(ctx context.Context, task fargate.Task) (types.UID, *ledger, error) {
	uid, number, ours := c.owner(task)
	if !ours {
		return "", nil, nil
	}
	stored, err := c.amend(ctx, uid, func(l *ledger) bool { return l.adopt(number, task) })
	if err != nil || !stored.Exists() {
		return "", nil, err
	}
	return uid, &stored.Value, nil
}

// amend applies a change to the latest ledger. A write that seemed to fail may
// have succeeded, so applying the change twice must equal applying it once.
func (c *Controller) amend(ctx context.Context, uid types.UID, change func(*ledger) (changed bool)) (stored *kv.Document[ledger], err error) {
	err = retryConflicts(ctx, func() error {
		if stored, err = c.loadLedger(ctx, uid); err != nil || !stored.Exists() || !change(&stored.Value) {
			return err
		}
		return stored.Save(ctx, c.DB, stored.Value.due())
	})
	return stored, err
}

// Launches returns the UIDs of the pods whose ledger needs a Review.
func (c *Controller) Launches(ctx context.Context) ([]types.UID, error) {
	keys, err := c.DB.Due(ctx, ledgerQueue, time.Now())
	uids := make([]types.UID, len(keys))
	for i, key := range keys {
		uids[i] = types.UID(strings.TrimPrefix(key.Partition, ledgerPrefix))
	}
	return uids, err
}

// Review is the sweep's visit to a ledger. It asks after a task that the sweep
// has not seen, then syncs the pod. It returns the pod's name if the pod still
// exists: otherwise the name may belong to a new pod, which has had no visit.
func (c *Controller) Review(ctx context.Context, uid types.UID, seen map[string]bool) (types.NamespacedName, error) {
	stored, err := c.loadLedger(ctx, uid)
	if err != nil || !stored.Exists() {
		return types.NamespacedName{}, err
	}
	l := &stored.Value
	if !l.ClosedAt.IsZero() {
		if time.Since(l.ClosedAt) >= ledgerRetention {
			err = stored.Delete(ctx, c.DB)
		}
		return types.NamespacedName{}, err
	}
	if l.Open != nil && l.Open.TaskARN != "" && !seen[l.Open.TaskARN] {
		err = c.inquire(ctx, uid, l.Attempts, l.Open.TaskARN)
	}
	s := &sync{Controller: c, key: l.key(uid)}
	if err = errors.Join(err, s.run(ctx)); s.pod == nil {
		return types.NamespacedName{}, err
	}
	return types.NamespacedName{Namespace: l.Namespace, Name: l.Name}, err
}

// inquire describes one task, and gives it up if ECS has had time to know it and does not.
func (c *Controller) inquire(ctx context.Context, uid types.UID, number int, taskARN string) error {
	task, err := c.Cluster.Get(ctx, taskARN)
	missing := errors.Is(err, fargate.ErrMissing)
	if err != nil && !missing {
		return err
	}
	_, err = c.amend(ctx, uid, func(l *ledger) bool {
		if !missing {
			return l.adopt(number, task)
		}
		if l.Open == nil || l.Open.TaskARN != taskARN || l.taskOver() || time.Since(l.Open.lastSent()) < visibilityLag {
			return false
		}
		l.Life.Lose(taskARN, "ECS no longer knows the task, and its result was never recorded", time.Now())
		return true
	})
	return err
}

func (c *Controller) stopTask(ctx context.Context, l *ledger, taskARN, reason string) error {
	c.Log.InfoContext(ctx, "stopping task", "namespace", l.Namespace, "pod", l.Name, "task", taskARN, "reason", reason)
	return c.Cluster.Stop(ctx, taskARN, reason)
}

func retryConflicts(ctx context.Context, fn func() error) error {
	for try := 0; ; try++ {
		if err := fn(); !errors.Is(err, kv.ErrConflict) || try == maxConflicts {
			return err
		}
		if err := delay.Sleep(ctx, delay.Jittered(try, time.Millisecond, 200*time.Millisecond)); err != nil {
			return err
		}
	}
}
