package store

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/farpod/farpod/pkg/internal/store/revlog"
)

// maxStoredBytes leaves room for keys in DynamoDB's 400 KB item. bbolt has the
// same limit, so that what works locally works deployed.
const maxStoredBytes = 380 << 10

// Fits returns the error that writing obj would give for its size.
func (s *Store) Fits(ctx context.Context, obj runtime.Object) error {
	data, err := s.serialize(obj.DeepCopyObject())
	if err == nil {
		_, err = s.pack(ctx, "", data)
	}
	return err
}

// serialize returns obj without its resource version, which the record holds.
func (s *Store) serialize(obj runtime.Object) ([]byte, error) {
	if err := s.versioner.PrepareObjectForStorage(obj); err != nil {
		return nil, err
	}
	return runtime.Encode(s.config.Codec, obj)
}

func (s *Store) deserialize(data []byte, rev int64, into runtime.Object) error {
	if err := runtime.SetZeroValue(into); err != nil {
		return err
	}
	if _, _, err := s.config.Codec.Decode(data, nil, into); err != nil {
		return err
	}
	return s.versioner.UpdateObject(into, uint64(rev))
}

func (s *Store) pack(ctx context.Context, key string, data []byte) ([]byte, error) {
	packed, err := s.config.Transformer.TransformToStorage(ctx, data, value.DefaultContext(key))
	if err != nil {
		return nil, storage.NewInternalError(err)
	}
	if len(packed) > maxStoredBytes {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"the object takes %d bytes after compression, and the limit for a stored object is %d", len(packed), maxStoredBytes))
	}
	return packed, nil
}

// decode fills into from a record. It also returns the serialized form, and
// whether the transformer wants it written again.
func (s *Store) decode(ctx context.Context, r revlog.Record, into runtime.Object) (data []byte, stale bool, err error) {
	data, stale, err = s.config.Transformer.TransformFromStorage(ctx, r.Value, value.DefaultContext(r.Key))
	if err != nil {
		return nil, false, storage.NewInternalError(fmt.Errorf("unable to transform key %q: %w", r.Key, err))
	}
	return data, stale, s.deserialize(data, r.Rev, into)
}

// compressor deflates a value when that saves a DynamoDB write unit. The first
// stored byte says which was done.
type compressor struct{}

const (
	plain    = 0
	deflated = 1

	fastestWithDictionary = 2
	writeUnit             = 1024
	// itemOverhead is about what the keys and attribute names add to a value.
	itemOverhead = 160
)

var primer = []byte(dictionary)

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriterDict(nil, fastestWithDictionary, primer) // Fails only for an invalid level.
	return w
}}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

func writeUnits(size int) int { return (size + itemOverhead + writeUnit - 1) / writeUnit }

func (compressor) TransformToStorage(_ context.Context, data []byte, _ value.Context) ([]byte, error) {
	if writeUnits(len(data)) > 1 {
		packed := bytes.NewBuffer([]byte{deflated})
		w := deflaters.Get().(*flate.Writer)
		defer deflaters.Put(w)
		w.Reset(packed)
		_, err := w.Write(data)
		if err = errors.Join(err, w.Close()); err != nil {
			return nil, err
		}
		if writeUnits(packed.Len()) < writeUnits(len(data)) {
			return packed.Bytes(), nil
		}
	}
	return append([]byte{plain}, data...), nil
}

func (compressor) TransformFromStorage(_ context.Context, packed []byte, _ value.Context) ([]byte, bool, error) {
	switch {
	case len(packed) > 0 && packed[0] == plain:
		return packed[1:], false, nil
	case len(packed) > 0 && packed[0] == deflated:
		r := inflaters.Get().(io.Reader)
		defer inflaters.Put(r)
		if err := r.(flate.Resetter).Reset(bytes.NewReader(packed[1:]), primer); err != nil {
			return nil, false, err
		}
		data, err := io.ReadAll(r)
		return data, false, err
	default:
		return nil, false, errors.New("the stored value has an unknown encoding")
	}
}
