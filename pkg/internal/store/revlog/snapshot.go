package revlog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

// Span is the keys from From to To, both included.
type Span struct {
	From, To string
}

// Only is the span of one key.
func Only(key string) Span { return Span{From: key, To: key} }

// Prefix is the span of the keys that begin with prefix.
func Prefix(prefix string) Span { return Span{From: prefix, To: prefix + string(utf8.MaxRune)} }

// Contains reports whether key is in the span.
func (s Span) Contains(key string) bool { return s.From <= key && key <= s.To }

// Snapshot reads the objects of a span as they were at one revision.
type Snapshot struct {
	log  *Log
	rev  int64
	rest Span
	done bool
	// tail holds each key's last change among the unsettled revisions. A range
	// read can see a transaction's log entry and miss its object.
	tail map[string]Record
}

// Snapshot settles the log up to rev, which must not be past head.Rev.
func (l *Log) Snapshot(ctx context.Context, head Head, rev int64, span Span) (*Snapshot, error) {
	if rev < head.Floor {
		return nil, ErrCompacted
	}
	s := &Snapshot{log: l, rev: rev, rest: span, tail: map[string]Record{}}
	s.done = max(len(span.From), len(span.To)) > maxKeyBytes+utf8.UTFMax
	for at := head.Settled; at < rev; {
		entries, err := l.Read(ctx, at, rev)
		if errors.Is(err, ErrCompacted) {
			// The marks moved since head was read; rev itself may be fine.
			if head, err = l.Head(ctx); err == nil {
				return l.Snapshot(ctx, head, rev, span)
			}
		}
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Op != Noop && span.Contains(entry.Key) {
				s.tail[entry.Key] = entry
			}
		}
		at += int64(len(entries))
	}
	return s, nil
}

// Done reports whether Next has returned everything.
func (s *Snapshot) Done() bool { return s.done }

// Next returns the next live records in key order: about want of them, possibly
// none. A want of 0 asks for as many as is efficient.
func (s *Snapshot) Next(ctx context.Context, want int) ([]Record, error) {
	current, covered, err := s.readObjects(ctx, want)
	if err != nil {
		return nil, err
	}
	for key, entry := range s.tail {
		if covered.Contains(key) {
			current[key] = entry
			delete(s.tail, key)
		}
	}
	records := make([]Record, 0, len(current))
	for _, key := range slices.Sorted(maps.Keys(current)) {
		r, err := s.rollBack(ctx, current[key])
		if err != nil {
			return nil, err
		}
		if r.Live() {
			records = append(records, r)
		}
	}
	s.done = covered.To == s.rest.To
	s.rest.From = covered.To + "\x00"
	return records, s.log.checkFloor(ctx, s.rev)
}

// readObjects returns the stored records of the first part of the remaining
// span, and the part that they cover completely.
func (s *Snapshot) readObjects(ctx context.Context, want int) (map[string]Record, Span, error) {
	limit := batchSize
	if want > 0 {
		limit = min(want/shards+want/(4*shards)+16, batchSize) // Keys hash unevenly.
	}
	// "After k" is spelt k+NUL. Asking from k keeps NUL out of the database's keys.
	from := strings.TrimSuffix(s.rest.From, "\x00")
	var ranges []kv.Range
	for shard := range shards {
		partition := s.log.objectPartition(shard)
		if s.rest.From != s.rest.To || partition == s.log.objectKey(from).Partition {
			ranges = append(ranges, kv.Range{Partition: partition, From: from, To: s.rest.To, Limit: limit})
		}
	}
	found, err := s.log.readRanges(ctx, ranges)
	if err != nil {
		return nil, Span{}, err
	}
	covered := s.rest
	for _, shard := range found {
		if len(shard) == limit {
			covered.To = min(covered.To, shard[limit-1].Key)
		}
	}
	current := map[string]Record{}
	for _, shard := range found {
		for _, r := range shard {
			if covered.Contains(r.Key) {
				current[r.Key] = r
			}
		}
	}
	return current, covered, nil
}

func (s *Snapshot) rollBack(ctx context.Context, r Record) (Record, error) {
	for r.Rev > s.rev {
		if r.Op == Create && r.Prev <= s.rev {
			return Record{}, nil // Absent then; the tombstone's entry may be gone.
		}
		var err error
		if r, err = s.log.Previous(ctx, r, s.rev); err != nil {
			return Record{}, err
		}
	}
	return r, nil
}
