// Command agent measures the real agent, as a process under its shipped role and admission policies,
// against a real API server: the time from an error line on disk, through the runner's feed server,
// to the Task's condition in a watch, and the agent's peak memory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"trysail.dev/trysail/test/agenttest"
	"trysail.dev/trysail/test/bench/report"
	"trysail.dev/trysail/test/testenv"
)

const (
	namespace = "default"
	nodeName  = "node"

	targetMillis    = 100
	targetMegabytes = 50
)

var (
	agentPath = flag.String("agent", "bin/agent", "the agent's binary")
	runCount  = flag.Int("runs", 100, "the number of busy transcripts")
	samples   = flag.Int("errors", 1000, "the number of error lines to time")
)

func main() {
	flag.Parse()
	controllerlog.SetLogger(logr.Discard())
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	if *runCount < 1 || *samples < 1 {
		return errors.New("-runs and -errors must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "trysail-bench-agent-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	env, err := testenv.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()
	if err := agenttest.Install(ctx, env); err != nil {
		return err
	}
	if err := env.Client.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}); err != nil {
		return err
	}
	runs, err := startRuns(ctx, agenttest.Node{Client: env.Client, Name: nodeName, Dir: dir})
	if err != nil {
		return err
	}
	return measure(ctx, env, dir, runs)
}

func measure(ctx context.Context, env *testenv.Env, dir string, runs []*busyRun) (err error) {
	agent, err := startAgent(env, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopAgent(agent)) }()
	latencies, err := timeErrors(ctx, env, runs)
	if err != nil {
		return err
	}
	megabytes, err := peakMegabytes(agent.Process.Pid)
	if err != nil {
		return err
	}
	slices.Sort(latencies)
	p99 := percentile(latencies, 99)
	log.Printf("%d error lines: median %.1f ms, slowest %.1f ms", len(latencies), percentile(latencies, 50), percentile(latencies, 100))
	return report.Write("agent", []report.Row{
		{
			Measure: fmt.Sprintf("error line on disk to Task condition, p99, %d busy transcripts", len(runs)), Unit: "ms",
			Value: p99, Target: fmt.Sprintf("at most %d ms", targetMillis), Met: p99 <= targetMillis,
		},
		{
			Measure: "agent's peak resident memory", Unit: "MB",
			Value: megabytes, Target: fmt.Sprintf("at most %d MB", targetMegabytes), Met: megabytes <= targetMegabytes,
		},
	})
}

// percentile is in milliseconds, by nearest rank.
func percentile(sorted []time.Duration, p float64) float64 {
	return sorted[int(math.Ceil(p/100*float64(len(sorted))))-1].Seconds() * 1000
}
