// Package store reads the manager's objects from its cache and writes their status.
// It remembers each write until the cache shows it, so that no decision is made twice.
package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
)

// WriteTimeout bounds how long after its decision a status write can land.
const WriteTimeout = 15 * time.Second

// Object is a pointer to an API type T.
type Object[T any] interface {
	*T
	client.Object
}

// Store holds objects of one kind.
type Store[T any, P Object[T]] struct {
	client client.Client
	list   client.ObjectList
	// ownStatus is the part of status that the manager writes.
	ownStatus func(P) any

	mu sync.Mutex
	// written holds the results of writes that the cache may not show yet.
	written map[types.NamespacedName]P
}

// New returns a store for the kind that list holds.
func New[T any, P Object[T]](c client.Client, list client.ObjectList, ownStatus func(P) any) *Store[T, P] {
	return &Store[T, P]{client: c, list: list, ownStatus: ownStatus, written: map[types.NamespacedName]P{}}
}

// Get returns an object that the caller must not change.
func (s *Store[T, P]) Get(ctx context.Context, key types.NamespacedName) (P, error) {
	s.mu.Lock()
	written := s.written[key]
	s.mu.Unlock()

	cached := P(new(T))
	if err := s.client.Get(ctx, key, cached, client.UnsafeDisableDeepCopy); err != nil {
		s.forget(key, written)
		return nil, err
	}
	return s.newer(cached, written), nil
}

// List returns a namespace's objects, which the caller must not change.
func (s *Store[T, P]) List(ctx context.Context, namespace string) ([]P, error) {
	// Taken first: a write that is forgotten meanwhile is then sure to be in the list.
	s.mu.Lock()
	written := maps.Clone(s.written)
	s.mu.Unlock()

	objects, err := List[P](ctx, s.client, s.list.DeepCopyObject().(client.ObjectList), client.InNamespace(namespace))
	if err != nil || len(written) == 0 {
		return objects, err
	}
	for i, cached := range objects {
		key := client.ObjectKeyFromObject(cached)
		objects[i] = s.newer(cached, written[key])
		delete(written, key)
	}
	for key, deleted := range written {
		if key.Namespace == namespace {
			s.forget(key, deleted)
		}
	}
	return objects, nil
}

// ListByIndex returns the objects that a cache index files under any of values. The caller must not change them.
func (s *Store[T, P]) ListByIndex(ctx context.Context, namespace, index string, values ...string) ([]P, error) {
	s.mu.Lock()
	written := maps.Clone(s.written)
	s.mu.Unlock()

	var objects []P
	listed := sets.New[string]() // an object may move to another value between two lists
	for _, value := range values {
		filed, err := List[P](ctx, s.client, s.list.DeepCopyObject().(client.ObjectList), client.InNamespace(namespace), client.MatchingFields{index: value})
		if err != nil {
			return nil, err
		}
		for _, cached := range filed {
			if !listed.Has(cached.GetName()) {
				listed.Insert(cached.GetName())
				objects = append(objects, s.newer(cached, written[client.ObjectKeyFromObject(cached)]))
			}
		}
	}
	return objects, nil
}

func (s *Store[T, P]) newer(cached, written P) P {
	if written == nil {
		return cached
	}
	if order, err := resourceversion.CompareResourceVersion(written.GetResourceVersion(), cached.GetResourceVersion()); err == nil && order > 0 {
		return written
	}
	s.forget(client.ObjectKeyFromObject(cached), written)
	return cached
}

func (s *Store[T, P]) forget(key types.NamespacedName, written P) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written[key] == written {
		delete(s.written, key)
	}
}

// ApplyStatus applies the manager's part of the object's status. It fails with a conflict
// if the object has changed since it was read.
func (s *Store[T, P]) ApplyStatus(ctx context.Context, object P) error {
	kind, err := s.client.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   any               `json:"status"`
	}{
		metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind},
		metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()},
		s.ownStatus(object),
	})
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	result := P(new(T))
	result.SetNamespace(object.GetNamespace())
	result.SetName(object.GetName())
	// An apply refuses unknown fields anyway. Field validation would only make the API server parse the patch twice.
	err = s.client.Status().Patch(ctx, result, client.RawPatch(types.ApplyPatchType, patch),
		client.FieldOwner(v1alpha1.ManagerFieldOwner), client.ForceOwnership, client.FieldValidation(metav1.FieldValidationIgnore))
	if err != nil {
		return fmt.Errorf("writing the status of %s %s: %w", kind.Kind, object.GetName(), err)
	}
	result.SetManagedFields(nil)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[client.ObjectKeyFromObject(result)] = result
	return nil
}
