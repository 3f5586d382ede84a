// Command agent follows the feeds of the runs on one node and reports on their Tasks.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"trysail.dev/trysail/agent"
	"trysail.dev/trysail/internal/version"
)

func main() {
	klog.SetSlogLogger(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

func run() error {
	var options agent.Options
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	pflag.StringVar(&options.NodeName, "node-name", "", "the node whose runs are followed (required)")
	pflag.StringVar(&options.Namespace, "namespace", "trysail-system", "the namespace of the agent's Lease")
	pflag.StringSliceVar(&options.Namespaces, "namespaces", nil, "follow runs only in these namespaces (default all)")
	probes := pflag.String("health-probe-bind-address", ":8081", "where /healthz and /readyz are served, or 0 for nowhere")
	metrics := pflag.String("metrics-bind-address", ":8080", "where /metrics is served, or 0 for nowhere")
	pflag.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "a kubeconfig file, for running outside the cluster")
	pflag.Parse()
	if options.NodeName == "" {
		return errors.New("--node-name is required")
	}

	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, nil).ClientConfig()
	if err != nil {
		return err
	}
	config.UserAgent = "trysail-agent/" + version.Version
	a, err := agent.New(config, options, prometheus.DefaultRegisterer)
	if err != nil {
		return err
	}
	metricsMux := http.NewServeMux()
	metricsMux.Handle("GET /metrics", promhttp.Handler())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	klog.InfoS("Starting", "version", version.Version, "node", options.NodeName)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return agent.Serve(ctx, *probes, a.Probes()) })
	group.Go(func() error { return agent.Serve(ctx, *metrics, metricsMux) })
	group.Go(func() error { return a.Run(ctx) })
	return group.Wait()
}
