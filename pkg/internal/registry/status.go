package registry

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	generic "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Status serves a status subresource: get, update and patch, and no other verb.
type Status struct {
	rest.Getter
	rest.TableConvertor
	store *generic.Store
}

// NewStatus wraps a store made by REST.With.
func NewStatus(store *generic.Store) *Status {
	return &Status{Getter: store, TableConvertor: store, store: store}
}

// New implements rest.Storage.
func (s *Status) New() runtime.Object { return s.store.New() }

// Destroy implements rest.Storage.
func (s *Status) Destroy() {}

// Update implements rest.Updater. It never creates.
func (s *Status) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, info, validateCreate, validateUpdate, false, options)
}

// GetResetFields implements rest.ResetFieldsStrategy.
func (s *Status) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.store.GetResetFields()
}
