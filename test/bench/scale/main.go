// Command scale measures the real manager beside the real Job controller. Each runs as a process under its
// shipped role, against an API server and etcd of its own, with simulated kubelets and no scheduler.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"trysail.dev/trysail/test/bench/report"
)

var (
	managerPath = flag.String("manager", "bin/manager", "the manager's binary")
	nodeCount   = flag.Int("nodes", 500, "the number of Nodes")
	smallCount  = flag.Int("small", 1000, "the number of Jobs, and of Tasks in the small run and in the TaskSet")
	largeCount  = flag.Int("large", 10000, "the number of Tasks in the large run, and of those that wait")
	idleFor     = flag.Duration("idle", 30*time.Second, "how long to observe the waiting Tasks")
	timeout     = flag.Duration("timeout", 30*time.Minute, "when to give up")
	profileDir  = flag.String("profiles", "", "a directory for CPU profiles of the manager and the API server in the large run")
	include     = flag.String("include", "", "another benchmark's results, to report with these")
)

// results is all that is measured.
type results struct {
	stockJobs, liftedJobs batch
	small, large, paced   batch
	firstTask, laterTask  time.Duration
	set, setsTasks        []time.Duration
	waiting               idleness
}

func main() {
	flag.Parse()
	controllerlog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	debug.SetGCPercent(400) // the load shares its cores with what it measures
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if *nodeCount < 2 || *smallCount < 1 || *largeCount < 1 || *idleFor <= 0 {
		return errors.New("-nodes must be at least 2, and -small, -large and -idle more than 0")
	}
	included, err := readRows(*include)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()

	var r results
	if err := r.measure(ctx); err != nil {
		return err
	}
	return report.Write("scale", append(r.rows(), included...))
}

// measure runs one thing at a time, but for the stock Job controller: it spends minutes waiting on its own
// rate limit. The little CPU that it takes meanwhile counts against Trysail, never against the faster peer.
func (r *results) measure(ctx context.Context) error {
	setAndPeer := slices.Repeat([]scenario{r.runSetsTasks, r.runSet}, setRuns)
	for _, alone := range append([]scenario{r.runLiftedJobs, r.runSmall}, setAndPeer...) {
		if err := onNewCluster(ctx, alone); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return onNewCluster(ctx, r.runStockJobs) })
	group.Go(func() error {
		if err := onNewCluster(ctx, r.runWaiting); err != nil {
			return err
		}
		return onNewCluster(ctx, r.runLarge)
	})
	return group.Wait()
}
