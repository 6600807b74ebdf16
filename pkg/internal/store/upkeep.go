package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farpod/farpod/pkg/internal/store/kv"
	"github.com/farpod/farpod/pkg/internal/store/revlog"
)

// An object is in at most one of its resource's queues in the sparse index.
const (
	unfinished = "#unfinished"
	timed      = "#finished"
	expiring   = "#expiring"
)

func (s *Store) due(obj runtime.Object, expires time.Time) kv.Due {
	switch c := s.config; {
	case c.Unfinished != nil && c.Unfinished(obj):
		return kv.Due{Queue: c.Resource + unfinished} // With no time, so that updates do not rewrite the index.
	case c.DueAt != nil && !c.DueAt(obj).IsZero():
		return kv.Due{Queue: c.Resource + timed, At: c.DueAt(obj)}
	case !expires.IsZero():
		return kv.Due{Queue: c.Resource + expiring, At: expires}
	default:
		return kv.Due{}
	}
}

// Unfinished names the objects that the sweep must visit. It reads an index
// that may lag, so the objects may have finished or gone since.
func (s *Store) Unfinished(ctx context.Context) ([]types.NamespacedName, error) {
	return s.names(ctx, unfinished, time.Time{})
}

// DueBy names the objects whose DueAt is no later than a time. It may lag too.
func (s *Store) DueBy(ctx context.Context, at time.Time) ([]types.NamespacedName, error) {
	return s.names(ctx, timed, at)
}

func (s *Store) names(ctx context.Context, queue string, by time.Time) ([]types.NamespacedName, error) {
	keys, err := s.log.Due(ctx, s.config.Resource+queue, by)
	names := make([]types.NamespacedName, len(keys))
	for i, key := range keys {
		path := strings.TrimPrefix(key, s.prefix())
		names[i].Name = path
		if namespace, name, ok := strings.Cut(path, "/"); ok {
			names[i] = types.NamespacedName{Namespace: namespace, Name: name}
		}
	}
	return names, err
}

// Expire deletes the objects whose time to live has passed.
func (s *Store) Expire(ctx context.Context) error {
	now := time.Now()
	keys, err := s.log.Due(ctx, s.config.Resource+expiring, now)
	if err != nil {
		return err
	}
	for _, key := range keys {
		r, err := s.log.Get(ctx, key)
		if err == nil && r.Live() && !r.Expires.IsZero() && !r.Expires.After(now) {
			_, err = s.commit(ctx, key, r.Rev, change{op: revlog.Delete})
		}
		if err != nil && !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
	return nil
}

// Maintain settles and compacts the history. The sweep calls it each minute.
func (s *Store) Maintain(ctx context.Context, now time.Time) error {
	return s.log.Maintain(ctx, now)
}
