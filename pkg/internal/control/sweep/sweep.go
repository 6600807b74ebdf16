// Package sweep is the work of each minute. With every event and wake-up lost,
// it alone brings every object to the same end.
package sweep

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farpod/farpod/pkg/config"
	"github.com/farpod/farpod/pkg/internal/control/namespace"
	"github.com/farpod/farpod/pkg/internal/control/pod"
	"github.com/farpod/farpod/pkg/internal/control/pullsecret"
	"github.com/farpod/farpod/pkg/internal/control/taskdef"
	"github.com/farpod/farpod/pkg/internal/control/wakeup"
	"github.com/farpod/farpod/pkg/internal/fargate"
	"github.com/farpod/farpod/pkg/internal/registry/kinds"
	"github.com/farpod/farpod/pkg/internal/store"
	"github.com/farpod/farpod/pkg/internal/store/kv"
)

// Sweep repairs what events missed, and collects what is no longer needed.
type Sweep struct {
	Deployment  config.Deployment
	DB          kv.Backend
	Kinds       kinds.All
	Cluster     *fargate.Cluster
	Definitions taskdef.Registry
	PullSecrets pullsecret.Resolver
	Pods        *pod.Controller
	Namespaces  *namespace.Controller
	Now         func() time.Time
}

// Run does everything it can, and returns all that failed. Each stage has a
// share of the time until ctx's deadline, so that a long one starves no other.
func (s Sweep) Run(ctx context.Context) error {
	p, err := loadProgress(ctx, s.DB)
	if err != nil {
		return err
	}
	listed, tasksErr := s.sweepTasks(ctx, p.stage(0.5))
	podsErr := s.syncPods(ctx, p.stage(0.7), listed)
	err = errors.Join(tasksErr, podsErr, s.collect(ctx, p.stage(0.8)), p.save(ctx), s.tidy(ctx))
	return errors.Join(err, s.report(ctx, err))
}

// syncPods goes by ledgers, which outlive pods, and then by pods, which may have no ledger yet.
func (s Sweep) syncPods(ctx context.Context, stage stage, listed map[string]bool) error {
	var synced sync.Map
	uids, launchesErr := s.Pods.Launches(ctx)
	reviewErr := visitEach(stage, "launches", uids, func(uid types.UID) string { return string(uid) }, func(uid types.UID) error {
		name, err := s.Pods.Review(ctx, uid, listed)
		synced.Store(name, true)
		return err
	})
	names, namesErr := s.Kinds.Pods.Objects.Unfinished(ctx)
	names = slices.DeleteFunc(names, func(name types.NamespacedName) bool { _, done := synced.Load(name); return done })
	return errors.Join(launchesErr, reviewErr, namesErr, visitEach(stage, "pods", names, types.NamespacedName.String, func(name types.NamespacedName) error {
		return s.Pods.Sync(ctx, wakeup.Key{Kind: wakeup.Pod, Namespace: name.Namespace, Name: name.Name})
	}))
}

func (s Sweep) collect(ctx context.Context, stage stage) error {
	namespaces, err := s.Kinds.Namespaces.Kind.Objects.Unfinished(ctx)
	err = errors.Join(err, visitEach(stage, "namespaces", namespaces, types.NamespacedName.String, func(name types.NamespacedName) error {
		return s.Namespaces.Sync(ctx, name.Name)
	}))
	if hours := s.Deployment.PodRetentionHours; hours > 0 {
		cutOff := s.Now().Add(-time.Duration(hours) * time.Hour)
		old, oldErr := s.Kinds.Pods.Objects.FinishedBy(ctx, cutOff)
		err = errors.Join(err, oldErr, visitEach(stage, "finished", old, types.NamespacedName.String, func(name types.NamespacedName) error {
			return s.Kinds.Pods.Collect(ctx, name, cutOff)
		}))
	}
	return err
}

// tidy needs no saved place: what it has done is gone from its lists.
func (s Sweep) tidy(ctx context.Context) error {
	return errors.Join(
		s.Definitions.Collect(ctx),
		s.PullSecrets.Collect(ctx),
		each(s.Kinds.Stores(), func(objects *store.Store) error { return objects.Maintain(ctx, s.Now()) }),
		s.Kinds.Events.Objects.Expire(ctx),
	)
}
