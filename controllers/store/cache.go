package store

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// List returns objects straight from the cache. The caller must not change them.
func List[P client.Object](ctx context.Context, reader client.Reader, list client.ObjectList, opts ...client.ListOption) ([]P, error) {
	if err := reader.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	objects := make([]P, 0, meta.LenList(list))
	err := meta.EachListItem(list, func(object runtime.Object) error {
		objects = append(objects, object.(P))
		return nil
	})
	return objects, err
}

// Find returns an object straight from the cache, or nil if there is none. The caller must not change it.
func Find[T any, P Object[T]](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
