package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/agenttest"
	"trysail.dev/trysail/test/testenv"
)

const (
	promptBytes = 4 << 10
	// historyTurns makes a transcript of about 1 MB before the agent starts.
	historyTurns = 50
	// Each run writes a turn about every turnInterval, with a tool result of up to maxResultBytes.
	turnInterval   = 500 * time.Millisecond
	maxResultBytes = 40 << 10
	// One turn in errorOdds is an error, which makes about five a second on the node.
	errorOdds = 40
	patience  = time.Minute
)

// busyRun writes one transcript, and is told when its Task's conditions change.
type busyRun struct {
	*agenttest.Run
	random *rand.Rand
	// changes carries the time of the first report, then of each turn of ProviderError.
	changes chan time.Time
}

func startRuns(ctx context.Context, node agenttest.Node) ([]*busyRun, error) {
	var runs []*busyRun
	for i := range *runCount {
		run, err := node.StartTask(ctx, client.ObjectKey{Namespace: namespace, Name: fmt.Sprint("task-", i)}, strings.Repeat("x", promptBytes))
		if err != nil {
			return nil, err
		}
		busy := &busyRun{Run: run, random: rand.New(rand.NewPCG(1, uint64(i))), changes: make(chan time.Time, 1)}
		for range historyTurns {
			if err := busy.writeTurn(); err != nil {
				return nil, err
			}
		}
		runs = append(runs, busy)
	}
	return runs, nil
}

// timeErrors keeps all runs busy until enough of their errors have been timed.
func timeErrors(ctx context.Context, env *testenv.Env, runs []*busyRun) ([]time.Duration, error) {
	tasks, err := env.Client.Watch(ctx, &v1alpha1.TaskList{}, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	defer tasks.Stop()
	go relayChanges(tasks, runs)
	for _, run := range runs {
		if _, err := run.awaitChange(ctx); err != nil {
			return nil, err
		}
	}

	var mu sync.Mutex
	var latencies []time.Duration
	// record adds what was measured, and reports whether more is wanted.
	record := func(measured ...time.Duration) bool {
		mu.Lock()
		defer mu.Unlock()
		latencies = append(latencies, measured...)
		return len(latencies) < *samples
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range runs {
		group.Go(func() error { return run.work(ctx, record) })
	}
	err = group.Wait()
	return latencies, err
}

func relayChanges(tasks watch.Interface, runs []*busyRun) {
	byName, last := map[string]*busyRun{}, map[string]string{}
	for _, run := range runs {
		byName[run.Task.Name] = run
	}
	for event := range tasks.ResultChan() {
		task, ok := event.Object.(*v1alpha1.Task)
		if !ok {
			continue
		}
		condition := meta.FindStatusCondition(task.Status.Conditions, v1alpha1.ConditionProviderError)
		if condition != nil && string(condition.Status) != last[task.Name] {
			last[task.Name] = string(condition.Status)
			byName[task.Name].changes <- time.Now()
		}
	}
}

func (r *busyRun) work(ctx context.Context, record func(...time.Duration) bool) error {
	for record() && ctx.Err() == nil {
		time.Sleep(time.Duration(r.random.Int64N(int64(2 * turnInterval))))
		if err := r.writeTurn(); err != nil {
			return err
		}
		if r.random.IntN(errorOdds) == 0 {
			latency, err := r.failAndRecover(ctx)
			if err != nil {
				return err
			}
			record(latency)
		}
	}
	return ctx.Err()
}

func (r *busyRun) failAndRecover(ctx context.Context) (time.Duration, error) {
	written := time.Now()
	if err := agenttest.Append(r.Transcript, agenttest.Error(529, "API Error: 529 Overloaded")); err != nil {
		return 0, err
	}
	seen, err := r.awaitChange(ctx)
	if err != nil {
		return 0, err
	}
	if err := r.writeTurn(); err != nil {
		return 0, err
	}
	_, err = r.awaitChange(ctx)
	return seen.Sub(written), err
}

func (r *busyRun) writeTurn() error {
	return agenttest.Append(r.Transcript, agenttest.Answer()+agenttest.ToolResult(r.random.IntN(maxResultBytes)))
}

func (r *busyRun) awaitChange(ctx context.Context) (time.Time, error) {
	select {
	case at := <-r.changes:
		return at, nil
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	case <-time.After(patience):
		return time.Time{}, errors.New("the agent did not report on " + r.Task.Name)
	}
}
