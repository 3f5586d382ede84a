package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// change leads from one state that the API server really had to another.
type change[T client.Object] struct {
	at      time.Time
	written []T
	deleted []types.UID
}

// history is every version of a kind's objects, in the API server's order.
type history[T client.Object] []change[T]

// versions returns each object's versions, oldest first, and the objects in the order of their creation.
func (h history[T]) versions() [][]T {
	var all [][]T
	index := map[types.UID]int{}
	for _, c := range h {
		for _, object := range c.written {
			if _, known := index[object.GetUID()]; !known {
				index[object.GetUID()] = len(all)
				all = append(all, nil)
			}
			all[index[object.GetUID()]] = append(all[index[object.GetUID()]], object)
		}
	}
	return all
}

// remaining returns the objects that exist at the end.
func (h history[T]) remaining() []T {
	state := snapshot[T]{}
	for _, c := range h {
		state.apply(c)
	}
	return state.sorted()
}

type snapshot[T client.Object] map[types.UID]T

func (s snapshot[T]) apply(c change[T]) {
	for _, object := range c.written {
		s[object.GetUID()] = object
	}
	for _, uid := range c.deleted {
		delete(s, uid)
	}
}

func (s snapshot[T]) sorted() []T {
	return slices.SortedFunc(maps.Values(s), func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// recorder records a kind's history. It is no informer, because that replays a list one object at a time,
// through states that never were, and stays away for long after the API server restarts.
type recorder[T client.Object] struct {
	mu      sync.Mutex
	changes history[T]
	state   snapshot[T]
}

func startRecorder[T client.Object](ctx context.Context, c client.WithWatch, empty client.ObjectList) *recorder[T] {
	j := &recorder[T]{state: snapshot[T]{}}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		_ = j.listAndWatch(ctx, c, empty.DeepCopyObject().(client.ObjectList)) // The API server is away; try again.
	}, 300*time.Millisecond)
	return j
}

func (j *recorder[T]) listAndWatch(ctx context.Context, c client.WithWatch, list client.ObjectList) error {
	if err := c.List(ctx, list); err != nil {
		return err
	}
	var listed []T
	err := meta.EachListItem(list, func(object runtime.Object) error {
		listed = append(listed, object.(T))
		return nil
	})
	if err != nil {
		return err
	}
	var missing []types.UID
	for _, known := range j.now() {
		if !slices.ContainsFunc(listed, func(object T) bool { return object.GetUID() == known.GetUID() }) {
			missing = append(missing, known.GetUID())
		}
	}
	j.record(listed, missing)

	watcher, err := c.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		switch object, isObject := event.Object.(T); {
		case !isObject:
			return nil
		case event.Type == watch.Deleted:
			j.record([]T{object}, []types.UID{object.GetUID()})
		default:
			j.record([]T{object}, nil)
		}
	}
	return nil
}

func (j *recorder[T]) record(written []T, deleted []types.UID) {
	for _, object := range written {
		object.SetManagedFields(nil)
	}
	c := change[T]{at: time.Now(), written: written, deleted: deleted}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.changes = append(j.changes, c)
	j.state.apply(c)
}

// now returns the objects that exist, by name. The caller must not change them.
func (j *recorder[T]) now() []T { return j.where(func(T) bool { return true }) }

func (j *recorder[T]) where(keep func(T) bool) []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(j.state.sorted(), func(object T) bool { return !keep(object) })
}

// get returns nil for an object that is gone.
func (j *recorder[T]) get(uid types.UID) T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state[uid]
}

// history is empty for a recorder that was never started.
func (j *recorder[T]) history() history[T] {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.changes)
}
