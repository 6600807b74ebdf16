// Package bolt is the embedded mode's database: one bbolt file.
package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

var (
	itemsBucket = []byte("items")
	dueBucket   = []byte("due")
)

// ErrLocked means that another process has the file open.
var ErrLocked = errors.New("in use by another process")

// DB is a kv.Backend.
type DB struct {
	db *bbolt.DB
}

var _ kv.Backend = (*DB)(nil)

// Durability says whether a write waits for the disk.
type Durability bool

// Throwaway files survive the process being killed, but not a power cut.
const (
	Durable   Durability = true
	Throwaway Durability = false
)

// Open opens or creates the file at path.
func Open(path string, durability Durability) (*DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:      200 * time.Millisecond,
		NoSync:       durability == Throwaway,
		FreelistType: bbolt.FreelistMapType,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, itemsErr := tx.CreateBucketIfNotExists(itemsBucket)
		_, dueErr := tx.CreateBucketIfNotExists(dueBucket)
		return errors.Join(itemsErr, dueErr)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("preparing %s: %w", path, err), db.Close())
	}
	return &DB{db: db}, nil
}

// Close releases the file.
func (d *DB) Close() error { return d.db.Close() }

// Get implements kv.Backend.
func (d *DB) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	var found row
	err := d.view(ctx, func(tx *bbolt.Tx) (err error) {
		found, err = load(tx, key)
		return err
	})
	return found.Item, err
}

// Range implements kv.Backend.
func (d *DB) Range(ctx context.Context, r kv.Range) ([]kv.Item, error) {
	var items []kv.Item
	last := join(r.Partition, r.To)
	err := d.view(ctx, func(tx *bbolt.Tx) error {
		c := tx.Bucket(itemsBucket).Cursor()
		for k, v := c.Seek(join(r.Partition, r.From)); k != nil && bytes.Compare(k, last) <= 0 && len(items) < r.Limit; k, v = c.Next() {
			found, err := decode(kv.Key{Partition: r.Partition, Sort: string(k[len(r.Partition)+1:])}, v)
			if err != nil {
				return err
			}
			items = append(items, found.Item)
		}
		return nil
	})
	return items, err
}

// Increment implements kv.Backend.
func (d *DB) Increment(ctx context.Context, key kv.Key) (int64, error) {
	var counter row
	err := d.update(ctx, func(tx *bbolt.Tx) (err error) {
		if counter, err = load(tx, key); err != nil {
			return err
		}
		counter.Version++
		return tx.Bucket(itemsBucket).Put(join(key.Partition, key.Sort), counter.encode())
	})
	return counter.Version, err
}

// Write implements kv.Backend.
func (d *DB) Write(ctx context.Context, writes ...kv.Write) error {
	return d.update(ctx, func(tx *bbolt.Tx) error {
		for _, w := range writes {
			if err := apply(tx, w); err != nil {
				return err
			}
		}
		return nil
	})
}

// Due implements kv.Backend.
func (d *DB) Due(ctx context.Context, queue string, now time.Time) ([]kv.Key, error) {
	var keys []kv.Key
	end := join(queue, kv.SortableTime(now)+"\x01")
	err := d.view(ctx, func(tx *bbolt.Tx) error {
		c := tx.Bucket(dueBucket).Cursor()
		for k, _ := c.Seek(join(queue, "")); k != nil && bytes.Compare(k, end) < 0; k, _ = c.Next() {
			parts := strings.SplitN(string(k), "\x00", 4)
			keys = append(keys, kv.Key{Partition: parts[2], Sort: parts[3]})
		}
		return nil
	})
	return keys, err
}

func (d *DB) view(ctx context.Context, fn func(*bbolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.db.View(fn)
}

func (d *DB) update(ctx context.Context, fn func(*bbolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.db.Update(fn)
}

func apply(tx *bbolt.Tx, w kv.Write) error {
	old, err := load(tx, w.Key)
	if err != nil {
		return err
	}
	if w.IfVersion != kv.Any && w.IfVersion != old.Version {
		return kv.ErrConflict
	}
	items, due := tx.Bucket(itemsBucket), tx.Bucket(dueBucket)
	if len(old.dueKey) > 0 {
		if err := due.Delete(old.dueKey); err != nil {
			return err
		}
	}
	if w.Delete {
		return items.Delete(join(w.Partition, w.Sort))
	}
	next := row{Item: w.Item}
	if w.Due.Queue != "" {
		next.dueKey = join(w.Due.Queue, kv.SortableTime(w.Due.At), w.Partition, w.Sort)
		if err := due.Put(next.dueKey, nil); err != nil {
			return err
		}
	}
	return items.Put(join(w.Partition, w.Sort), next.encode())
}

func join(parts ...string) []byte { return []byte(strings.Join(parts, "\x00")) }

// A row is stored as: format (1 byte), version (8), length of the index key (2),
// the index key, the value.
type row struct {
	kv.Item
	dueKey []byte
}

const headerSize = 11

func (r row) encode() []byte {
	b := append(make([]byte, 0, headerSize+len(r.dueKey)+len(r.Value)), kv.Format)
	b = binary.BigEndian.AppendUint64(b, uint64(r.Version))
	b = binary.BigEndian.AppendUint16(b, uint16(len(r.dueKey)))
	return append(append(b, r.dueKey...), r.Value...)
}

func load(tx *bbolt.Tx, key kv.Key) (row, error) {
	stored := tx.Bucket(itemsBucket).Get(join(key.Partition, key.Sort))
	if stored == nil {
		return row{Item: kv.Item{Key: key}}, nil
	}
	return decode(key, stored)
}

func decode(key kv.Key, stored []byte) (row, error) {
	if len(stored) > 0 {
		if err := kv.CheckFormat(key, int64(stored[0])); err != nil {
			return row{}, err
		}
	}
	if len(stored) < headerSize || len(stored) < headerSize+int(binary.BigEndian.Uint16(stored[9:])) {
		return row{}, fmt.Errorf("item %s %s is truncated", key.Partition, key.Sort)
	}
	b := bytes.Clone(stored) // bbolt's memory is valid only inside the transaction.
	valueAt := headerSize + int(binary.BigEndian.Uint16(b[9:]))
	return row{
		Item:   kv.Item{Key: key, Version: int64(binary.BigEndian.Uint64(b[1:])), Value: b[valueAt:]},
		dueKey: b[headerSize:valueAt],
	}, nil
}
