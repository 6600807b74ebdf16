package revlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

// Op is what a revision did to its key.
type Op byte

// The values are stored.
const (
	Noop Op = iota
	Create
	Update
	Delete
)

// Record is one revision. The same bytes are stored as the log entry and as
// the key's current state, where a Delete is the tombstone.
type Record struct {
	Rev int64
	// Prev is the key's revision before this one: for a Create, its tombstone's or 0.
	Prev    int64
	Op      Op
	Key     string
	Expires time.Time
	Value   []byte
}

// Live reports whether the key exists as of this record.
func (r Record) Live() bool { return r.Op == Create || r.Op == Update }

// The layout is: op (1 byte), prev (8), expiry in Unix milliseconds or 0 (8),
// key length (2), key, value. The revision is the item's version.
const headerSize = 19

func (r Record) encode() []byte {
	var expires int64
	if !r.Expires.IsZero() {
		expires = r.Expires.UnixMilli()
	}
	b := append(make([]byte, 0, headerSize+len(r.Key)+len(r.Value)), byte(r.Op))
	b = binary.BigEndian.AppendUint64(b, uint64(r.Prev))
	b = binary.BigEndian.AppendUint64(b, uint64(expires))
	b = binary.BigEndian.AppendUint16(b, uint16(len(r.Key)))
	return append(append(b, r.Key...), r.Value...)
}

func decode(item kv.Item) (Record, error) {
	if item.Version == 0 {
		return Record{}, nil
	}
	b := item.Value
	if len(b) < headerSize || len(b) < headerSize+int(binary.BigEndian.Uint16(b[17:])) {
		return Record{}, fmt.Errorf("record %s %s is truncated", item.Partition, item.Sort)
	}
	valueAt := headerSize + int(binary.BigEndian.Uint16(b[17:]))
	r := Record{
		Rev:   item.Version,
		Op:    Op(b[0]),
		Prev:  int64(binary.BigEndian.Uint64(b[1:])),
		Key:   string(b[headerSize:valueAt]),
		Value: b[valueAt:],
	}
	if expires := int64(binary.BigEndian.Uint64(b[9:])); expires != 0 {
		r.Expires = time.UnixMilli(expires)
	}
	return r, nil
}

// shards spreads a resource over partitions, each of which DynamoDB limits to
// 1,000 write units a second. It is part of the storage format.
const shards = 8

func (l *Log) objectPartition(shard int) string {
	return l.resource + "#object#" + strconv.Itoa(shard)
}

func (l *Log) objectKey(key string) kv.Key {
	return kv.Key{Partition: l.objectPartition(int(crc32.ChecksumIEEE([]byte(key)) % shards)), Sort: key}
}

func (l *Log) slotKey(rev int64) kv.Key {
	return kv.Key{Partition: l.resource + "#log#" + strconv.FormatInt(rev%shards, 10), Sort: fmt.Sprintf("%019d", rev)}
}

const (
	counterSort = "counter"
	marksSort   = "marks"
)

func (l *Log) metaKey(sort string) kv.Key {
	return kv.Key{Partition: l.resource + "#meta", Sort: sort}
}
