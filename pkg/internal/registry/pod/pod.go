// Package pod is the registry of pods, with their status and log subresources.
package pod

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	generic "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/farpod/farpod/pkg/config"
	"github.com/farpod/farpod/pkg/internal/podstatus"
	"github.com/farpod/farpod/pkg/internal/registry"
	"github.com/farpod/farpod/pkg/internal/store/kv"
)

// REST serves pods.
type REST struct {
	*registry.REST[*corev1.Pod]
	// Changed is called within the request after a user's write that may need
	// a task started or stopped. Set it before serving.
	Changed func(context.Context, []*corev1.Pod)
	control *generic.Store
}

// New builds the registry. It makes no call.
func New(db kv.Backend, deployment config.Deployment) *REST {
	pods := registry.New(db, registry.Kind[*corev1.Pod]{
		Resource:   "pods",
		ShortNames: []string{"po"},
		NewList:    func() runtime.Object { return &corev1.PodList{} },
		Rules:      userRules(deployment),
		Fields:     selectable,
		Columns:    columns,
		Cells:      cells,
		Unfinished: unfinished,
		FinishedAt: finishedAt,
		CheckSize:  checkSize,
	})
	pods.ReturnDeletedObject = true
	control := pods.With(registry.Rules[*corev1.Pod]{ValidateUpdate: keepFinal})
	control.BeginUpdate = nil // The size limit keeps room for these very writes.
	return &REST{REST: pods, control: control, Changed: func(context.Context, []*corev1.Pod) {}}
}

// Categories implements rest.CategoriesProvider.
func (r *REST) Categories() []string { return []string{"all"} }

// Gated reports whether the pod must not be launched yet.
func Gated(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 }

// Terminating reports whether the pod was deleted and it is for us to remove it. With no grace
// period left and no finalizer, a forced delete has died between its two writes.
func Terminating(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && (ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 || len(pod.Finalizers) == 0)
}

func unfinished(pod *corev1.Pod) bool {
	return Terminating(pod) || !Gated(pod) && !podstatus.Final(pod.Status.Phase)
}

func selectable(pod *corev1.Pod) fields.Set {
	return fields.Set{
		"spec.nodeName":            pod.Spec.NodeName,
		"spec.restartPolicy":       string(pod.Spec.RestartPolicy),
		"spec.schedulerName":       pod.Spec.SchedulerName,
		"spec.serviceAccountName":  pod.Spec.ServiceAccountName,
		"spec.hostNetwork":         strconv.FormatBool(pod.Spec.HostNetwork),
		"status.phase":             string(pod.Status.Phase),
		"status.podIP":             pod.Status.PodIP,
		"status.nominatedNodeName": pod.Status.NominatedNodeName,
	}
}

// Create implements rest.Creater.
func (r *REST) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	out, err := r.REST.Create(ctx, obj, validate, options)
	r.notify(ctx, out, err, options.DryRun)
	return out, err
}

// Update implements rest.Updater.
func (r *REST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	specChanged := false
	compare := func(ctx context.Context, obj, old runtime.Object) error {
		specChanged = obj.(*corev1.Pod).Generation != old.(*corev1.Pod).Generation
		if validateUpdate == nil {
			return nil
		}
		return validateUpdate(ctx, obj, old)
	}
	out, created, err := r.REST.Update(ctx, name, info, validateCreate, compare, forceCreate, options)
	if created || specChanged {
		r.notify(ctx, out, err, options.DryRun)
	}
	return out, created, err
}

// Delete implements rest.GracefulDeleter.
func (r *REST) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	out, gone, err := r.REST.Delete(ctx, name, validate, options)
	r.notify(ctx, out, err, options.DryRun)
	return out, gone, err
}

// DeleteCollection implements rest.CollectionDeleter.
func (r *REST) DeleteCollection(ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions,
	selection *metainternal.ListOptions,
) (runtime.Object, error) {
	out, err := r.REST.DeleteCollection(ctx, validate, options, selection)
	r.notify(ctx, out, err, options.DryRun)
	return out, err
}

func (r *REST) notify(ctx context.Context, written runtime.Object, err error, dryRun []string) {
	var pods []*corev1.Pod
	switch written := written.(type) {
	case *corev1.Pod:
		pods = append(pods, written)
	case *corev1.PodList:
		for i := range written.Items {
			pods = append(pods, &written.Items[i])
		}
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return Gated(pod) || podstatus.Final(pod.Status.Phase) })
	if err == nil && len(pods) > 0 && len(dryRun) == 0 {
		r.Changed(ctx, pods)
	}
}
