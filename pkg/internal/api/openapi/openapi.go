// Package openapi serves the OpenAPI documents, which "make generate" builds
// from the installed routes, and gives server-side apply its schema.
package openapi

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

//go:embed documents
var documents embed.FS

// FileName is where the document for a URL path and format is kept.
func FileName(path, extension string) string {
	return "documents/" + strings.ReplaceAll(strings.TrimPrefix(path, "/openapi/"), "/", "_") + "." + extension + ".gz"
}

// SchemasFile holds the served kinds' schemas without their descriptions, which are most of the parsing time.
const SchemasFile = "documents/schemas.gz"

// Serve answers a request for a document, and reports whether path is one.
func Serve(w http.ResponseWriter, r *http.Request, path string) bool {
	extension, contentType := "json", "application/json"
	if path == "/openapi/v2" && strings.Contains(r.Header.Get("Accept"), "protobuf") {
		extension, contentType = "pb", "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
	}
	packed, err := documents.ReadFile(FileName(path, extension))
	if err != nil || !strings.HasPrefix(path, "/openapi/") {
		return false
	}
	sum := sha256.Sum256(packed)
	etag := `"` + hex.EncodeToString(sum[:16]) + `"`
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Etag", etag)
	w.Header().Set("Vary", "Accept, Accept-Encoding")
	switch {
	case r.Header.Get("If-None-Match") == etag:
		w.WriteHeader(http.StatusNotModified)
	case strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed)
	default:
		plain, err := unpack(packed)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			break
		}
		_, _ = w.Write(plain)
	}
	return true
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

var loadConverter = sync.OnceValues(func() (managedfields.TypeConverter, error) {
	packed, err := documents.ReadFile(SchemasFile)
	if err != nil {
		return nil, err
	}
	plain, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	var schemas map[string]*spec.Schema
	if err := json.Unmarshal(plain, &schemas); err != nil {
		return nil, err
	}
	return managedfields.NewTypeConverter(schemas, false)
})

// TypeConverter is a managedfields.TypeConverter that parses its schema on the first write.
type TypeConverter struct{}

// ObjectToTyped implements managedfields.TypeConverter.
func (TypeConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	converter, err := loadConverter()
	if err != nil {
		return nil, err
	}
	return converter.ObjectToTyped(obj, options...)
}

// TypedToObject implements managedfields.TypeConverter.
func (TypeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	converter, err := loadConverter()
	if err != nil {
		return nil, err
	}
	return converter.TypedToObject(value)
}
