package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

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
