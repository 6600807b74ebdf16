package revlog

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

// longestInvocation is the store's only timing assumption. Deleting a slot
// frees it, so its writer must be dead by then; Lambda's limit is half this.
const longestInvocation = 30 * time.Minute

const parallelKeys = 16

var errLagging = errors.New("an object lags behind its log entry")

// Maintain settles the log, and compacts it up to a revision that it saw
// longestInvocation ago. It writes nothing when nothing has changed.
func (l *Log) Maintain(ctx context.Context, now time.Time) error {
	return l.advance(ctx, func(head *Head) {
		if head.SeenRev > head.Floor && now.Sub(head.SeenAt) >= longestInvocation {
			head.Floor = head.SeenRev
		}
		if head.SeenRev <= head.Floor && head.Settled > max(head.Floor, firstRev) {
			head.SeenRev, head.SeenAt = head.Settled, now
		}
	})
}

// Compact raises the floor to rev at once. No writer may still hold a revision up to rev.
func (l *Log) Compact(ctx context.Context, rev int64) error {
	return l.advance(ctx, func(head *Head) { head.Floor = max(head.Floor, min(rev, head.Settled)) })
}

func (l *Log) advance(ctx context.Context, moveFloor func(*Head)) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}
	before := head.marks
	if head.Settled, err = l.settle(ctx, head); err != nil {
		return ignoreRival(err)
	}
	moveFloor(&head)
	if head.marks != before {
		if err := l.saveMarks(ctx, &head); err != nil {
			return ignoreRival(err)
		}
	}
	for head.Swept < head.Floor {
		entries, err := l.scan(ctx, head.Swept, head.Floor)
		if err != nil {
			return err
		}
		if err := l.discard(ctx, entries); err != nil {
			return err
		}
		head.Swept += int64(len(entries))
		if err := l.saveMarks(ctx, &head); err != nil {
			return ignoreRival(err)
		}
	}
	return nil
}

// ignoreRival drops the errors which mean that another sweep is doing the same work.
func ignoreRival(err error) error {
	if errors.Is(err, kv.ErrConflict) || errors.Is(err, ErrCompacted) {
		return nil
	}
	return err
}

// settle returns the revision up to which every transaction is wholly visible.
func (l *Log) settle(ctx context.Context, head Head) (int64, error) {
	at := head.Settled
	for at < head.Rev {
		entries, err := l.Read(ctx, at, head.Rev)
		if err != nil {
			return 0, err
		}
		err = eachKey(ctx, entries, func(ctx context.Context, history []Record) error {
			last := history[len(history)-1]
			if last.Op == Noop {
				return nil
			}
			object, err := l.Get(ctx, last.Key)
			if err == nil && object.Rev < last.Rev {
				return errLagging
			}
			return err
		})
		if errors.Is(err, errLagging) {
			return at, nil
		}
		if err != nil {
			return 0, err
		}
		at += int64(len(entries))
	}
	return at, nil
}

// discard deletes what entries at or below the floor make needless. A live
// key's newest such entry stays, as the previous value of its next change.
// An entry goes only after the one it points to, so a rerun finds the rest.
func (l *Log) discard(ctx context.Context, entries []Record) error {
	return eachKey(ctx, entries, func(ctx context.Context, history []Record) error {
		for _, entry := range history {
			var deletes []kv.Write
			if entry.Op == Update || entry.Op == Delete {
				deletes = append(deletes, deletion(l.slotKey(entry.Prev), kv.Any))
			}
			if entry.Op == Delete {
				deletes = append(deletes, deletion(l.objectKey(entry.Key), entry.Rev))
			}
			if !entry.Live() {
				deletes = append(deletes, deletion(l.slotKey(entry.Rev), kv.Any))
			}
			for _, w := range deletes {
				// A conflict is a tombstone that a new object has replaced.
				if err := l.db.Write(ctx, w); err != nil && !errors.Is(err, kv.ErrConflict) {
					return err
				}
			}
		}
		return nil
	})
}

func deletion(key kv.Key, ifVersion int64) kv.Write {
	return kv.Write{Item: kv.Item{Key: key}, Delete: true, IfVersion: ifVersion}
}

// eachKey calls fn in parallel with each key's entries. No-ops count as one key.
func eachKey(ctx context.Context, entries []Record, fn func(context.Context, []Record) error) error {
	histories := map[string][]Record{}
	for _, entry := range entries {
		if entry.Rev != 0 {
			histories[entry.Key] = append(histories[entry.Key], entry)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelKeys)
	for _, history := range histories {
		group.Go(func() error { return fn(ctx, history) })
	}
	return group.Wait()
}

func (l *Log) saveMarks(ctx context.Context, head *Head) error {
	value, err := json.Marshal(head.marks)
	if err != nil {
		return err
	}
	head.marksVersion++
	return l.db.Write(ctx, kv.Write{
		Item:      kv.Item{Key: l.metaKey(marksSort), Version: head.marksVersion, Value: value},
		IfVersion: head.marksVersion - 1,
	})
}
