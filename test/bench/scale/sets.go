package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy/taskset"
	"trysail.dev/trysail/test/bench/report"
)

const (
	maxSetSlowdown = 1.2
	// setRuns is how often the set and its peer take turns. Identical runs differ by as much as the target allows.
	setRuns = 3
)

func newSet() *v1alpha1.TaskSet {
	set := &v1alpha1.TaskSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fix-flaky-test"}}
	set.Spec.Template.Spec.Prompt = prompt
	for i := range *smallCount {
		set.Spec.Items = append(set.Spec.Items, v1alpha1.Item{Name: fmt.Sprint("item-", i)})
	}
	return set
}

func (r *results) runSet(ctx context.Context, c *cluster) error {
	took, err := c.timeTasks(ctx, func() error { return c.Client.Create(ctx, newSet()) })
	log.Printf("a TaskSet: %.1f s", took.Seconds())
	r.set = append(r.set, took)
	return err
}

// runSetsTasks creates the same Tasks with no set. They keep their labels and values, but not what only a set needs.
func (r *results) runSetsTasks(ctx context.Context, c *cluster) error {
	set := newSet()
	took, err := c.timeTasks(ctx, func() error {
		return c.createAll(ctx, len(set.Spec.Items), func(i int) client.Object {
			task := taskset.Render(set, set.Spec.Items[i], "")
			task.OwnerReferences, task.Annotations = nil, nil
			return task
		})
	})
	log.Printf("its Tasks, created directly: %.1f s", took.Seconds())
	r.setsTasks = append(r.setsTasks, took)
	return err
}

// timeTasks is the time from calling create to the last success.
func (c *cluster) timeTasks(ctx context.Context, create func() error) (time.Duration, error) {
	tasks, err := c.startWarmManager(ctx)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if err := create(); err != nil {
		return 0, err
	}
	err = tasks.finished.await(ctx, tasks.created+*smallCount)
	return time.Since(start), err
}

func (r *results) setRows() []report.Row {
	measure := fmt.Sprintf("a TaskSet of %d items, from creation to the last success, worst of %d", *smallCount, setRuns)
	set, setsTasks := slices.Max(r.set).Seconds(), slices.Max(r.setsTasks).Seconds()
	return []report.Row{{
		Measure: measure, Unit: "s", Value: set, Peer: "those Tasks created directly", PeerValue: setsTasks,
		Target: fmt.Sprintf("at most %g times the peer", maxSetSlowdown), Met: set <= maxSetSlowdown*setsTasks,
	}, {
		Measure: measure, Unit: "s", Value: set, Peer: "Tasks with no labels or values, once", PeerValue: r.small.took.Seconds(),
	}}
}
