package store

import "golang.org/x/sync/errgroup"

// writers is how many of one reconcile's writes are in flight at once.
const writers = 16

// InParallel writes every item, and returns the first error.
func InParallel[T any](items []T, write func(T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return write(item) })
	}
	return group.Wait()
}
