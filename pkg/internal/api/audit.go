package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apiserver/pkg/admission"
)

// auditEntry is what only the inner handlers learn of a write.
type auditEntry struct {
	http.ResponseWriter
	user, name string
	code       int
}

func (e *auditEntry) WriteHeader(code int) {
	e.code = cmp.Or(e.code, code)
	e.ResponseWriter.WriteHeader(code)
}

type auditKey struct{}

// auditOf gives a request that is not audited an entry that nobody reads.
func auditOf(ctx context.Context) *auditEntry {
	if entry, ok := ctx.Value(auditKey{}).(*auditEntry); ok {
		return entry
	}
	return &auditEntry{}
}

// withAudit logs each attempt to write, allowed or not. It never logs a body, a header's secret or an error's text.
func (s Server) withAudit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info := requestInfo(r)
		if r.Method == http.MethodGet || r.Method == http.MethodHead || strings.HasPrefix(info.Resource, "selfsubject") {
			next.ServeHTTP(w, r)
			return
		}
		entry := &auditEntry{ResponseWriter: w, name: info.Name}
		resource := strings.TrimSuffix(info.Resource+"/"+info.Subresource, "/")
		if name, ok := tokenRoute(r); ok {
			resource, entry.name = "tokens", name
		}
		defer func() {
			s.Audit.InfoContext(r.Context(), "audit", "user", entry.user, "verb", info.Verb, "resource", resource, "namespace", info.Namespace,
				"name", entry.name, "code", cmp.Or(entry.code, http.StatusInternalServerError), "dryRun", r.URL.Query().Has("dryRun"), "sourceIP", r.RemoteAddr)
		}()
		next.ServeHTTP(entry, r.WithContext(context.WithValue(r.Context(), auditKey{}, entry)))
	})
}

// auditedName notes the name of a new object, which is in its body, and again once a generated one is known.
type auditedName struct{}

func (auditedName) Handles(operation admission.Operation) bool { return operation == admission.Create }

func (a auditedName) Admit(ctx context.Context, request admission.Attributes, o admission.ObjectInterfaces) error {
	return a.Validate(ctx, request, o)
}

func (auditedName) Validate(ctx context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	if object, err := meta.Accessor(request.GetObject()); err == nil {
		auditOf(ctx).name = object.GetName()
	}
	return nil
}
