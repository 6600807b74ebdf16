package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farpod/farpod/pkg/internal/store/kv"
	"github.com/farpod/farpod/pkg/internal/store/revlog"
)

// Unfinished names the objects that the sweep must visit. It reads an index
// that may lag, so the objects may have finished or gone since.
func (s *Store) Unfinished(ctx context.Context) ([]types.NamespacedName, error) {
	keys, err := s.log.Due(ctx, time.UnixMilli(0))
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
	keys, err := s.log.Due(ctx, now)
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
func (s *Store) Maintain(ctx context.Context) error {
	return s.log.Maintain(ctx, time.Now())
}
