// Package sweep is the work of each minute. With every event and wake-up lost,
// it alone brings every object to the same end.
package sweep

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farpod/farpod/pkg/internal/control/namespace"
	"github.com/farpod/farpod/pkg/internal/control/pod"
	"github.com/farpod/farpod/pkg/internal/control/wakeup"
	"github.com/farpod/farpod/pkg/internal/fargate"
	"github.com/farpod/farpod/pkg/internal/store"
)

const parallelism = 16

// Sweep repairs what events missed, and tidies the store.
type Sweep struct {
	Cluster    *fargate.Cluster
	Pods       *pod.Controller
	Namespaces *namespace.Controller
	// Expiring stores have a time to live. All is every store.
	Expiring, All []*store.Store
}

// Run does everything it can, and returns all that failed.
func (s Sweep) Run(ctx context.Context) error {
	seen, tasksErr := s.observeTasks(ctx)
	return errors.Join(
		tasksErr,
		s.syncPods(ctx, seen),
		s.syncNamespaces(ctx),
		each(s.Expiring, func(objects *store.Store) error { return objects.Expire(ctx) }),
		each(s.All, func(objects *store.Store) error { return objects.Maintain(ctx) }),
	)
}

// observeTasks returns the ARNs that ECS described. Absence from a list proves
// nothing, so a failed or partial listing only means more single describes.
func (s Sweep) observeTasks(ctx context.Context) (map[string]bool, error) {
	arns, listErr := s.Cluster.List(ctx)
	tasks, describeErr := s.Cluster.Describe(ctx, arns)
	seen := make(map[string]bool, len(tasks))
	for _, task := range tasks {
		seen[task.ARN] = true
	}
	return seen, errors.Join(listErr, describeErr, each(tasks, func(task fargate.Task) error { return s.Pods.Observe(ctx, task) }))
}

// syncPods goes by ledgers, which outlive pods, and then by pods, which may have no ledger yet.
func (s Sweep) syncPods(ctx context.Context, seen map[string]bool) error {
	var mu sync.Mutex
	synced := map[types.NamespacedName]bool{}
	uids, launchesErr := s.Pods.Launches(ctx)
	reviewErr := each(uids, func(uid types.UID) error {
		pod, err := s.Pods.Review(ctx, uid, seen)
		mu.Lock()
		defer mu.Unlock()
		synced[pod] = true
		return err
	})
	names, namesErr := s.Pods.Pods.Objects.Unfinished(ctx)
	return errors.Join(launchesErr, reviewErr, namesErr, each(names, func(name types.NamespacedName) error {
		if synced[name] {
			return nil
		}
		return s.Pods.Sync(ctx, wakeup.Key{Kind: wakeup.Pod, Namespace: name.Namespace, Name: name.Name})
	}))
}

func (s Sweep) syncNamespaces(ctx context.Context) error {
	names, err := s.Namespaces.Namespaces.Kind.Objects.Unfinished(ctx)
	return errors.Join(err, each(names, func(name types.NamespacedName) error { return s.Namespaces.Sync(ctx, name.Name) }))
}

// each visits every item in parallel. One failure does not stop the rest.
func each[T any](items []T, visit func(T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = visit(item)
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}
