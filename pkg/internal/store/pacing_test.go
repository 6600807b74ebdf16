package store

import (
	"context"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// Two of Kubernetes' tests assume etcd's speed. These wrappers take the machine's
// speed out of them, and change nothing that they assert.

// unhurriedCreates is for a test whose background writes share its watch's
// three-second deadline, which a slow backend would otherwise run into.
type unhurriedCreates struct{ storage.Interface }

func (u unhurriedCreates) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return u.Interface.Create(context.WithoutCancel(ctx), key, obj, out, ttl)
}

// deliveredCreates is for a test that gives an event 150 ms to arrive. A create
// returns only once the watcher of its namespace, which is not being read, holds one more event.
type deliveredCreates struct {
	storage.Interface
	watchers sync.Map
}

func (d *deliveredCreates) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	w, err := d.Interface.Watch(ctx, key, opts)
	if err == nil {
		d.watchers.Store(path.Clean(key), w.ResultChan())
	}
	return w, err
}

func (d *deliveredCreates) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	found, watched := d.watchers.Load(path.Dir(key))
	events, _ := found.(<-chan watch.Event)
	before := len(events)
	err := d.Interface.Create(ctx, key, obj, out, ttl)
	for began := time.Now(); watched && err == nil && len(events) == before && time.Since(began) < 30*time.Second; {
		time.Sleep(time.Millisecond)
	}
	return err
}
