package controllers

import (
	"context"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// onceElected calls setUp when mgr leads, and then runs what setUp added.
// It runs them itself, because adding to a manager that has begun to stop can deadlock it.
func onceElected(mgr manager.Manager, setUp func(context.Context, manager.Manager) error) manager.RunnableFunc {
	return func(ctx context.Context) error {
		added, done := &collector{Manager: mgr}, make(chan error, 1)
		// It waits for the cache to fill, which a stopping manager must not.
		go func() { done <- setUp(ctx, added) }()
		select {
		case <-ctx.Done():
			return nil
		case err := <-done:
			if err != nil {
				return err
			}
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, runnable := range added.runnables {
			group.Go(func() error { return runnable.Start(ctx) })
		}
		return group.Wait()
	}
}

// collector is a manager that only keeps what is added to it.
type collector struct {
	manager.Manager
	runnables []manager.Runnable
}

func (c *collector) Add(runnable manager.Runnable) error {
	c.runnables = append(c.runnables, runnable)
	return nil
}
