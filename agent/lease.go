package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/apimachinery/lease"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/safetext"
)

const (
	leaseSeconds    = 40
	nameLabel       = "app.kubernetes.io/name"
	appName         = "trysail-agent"
	maxProblemBytes = 512
)

// renewLease shows that the agent is alive, until ctx ends.
func (a *Agent) renewLease(ctx context.Context) {
	o := a.options
	describe := func(l *coordinationv1.Lease) error { return a.describeLease(ctx, l) }
	lease.NewController(clock.RealClock{}, a.clientset, o.NodeName, leaseSeconds, nil, o.RenewInterval, o.NodeName, o.Namespace, describe).Run(ctx)
}

func (a *Agent) describeLease(ctx context.Context, l *coordinationv1.Lease) error {
	metav1.SetMetaDataLabel(&l.ObjectMeta, nameLabel, appName)
	delete(l.Annotations, v1alpha1.AgentProblemAnnotation)
	if problem := a.problem(); problem != "" {
		metav1.SetMetaDataAnnotation(&l.ObjectMeta, v1alpha1.AgentProblemAnnotation, safetext.LineExcerpt(problem, maxProblemBytes))
	}
	if len(l.OwnerReferences) > 0 {
		return nil
	}
	node, err := a.clientset.CoreV1().Nodes().Get(ctx, a.options.NodeName, metav1.GetOptions{})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot find the Node that owns the Lease")
		return err
	}
	l.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	return nil
}

// problem says what keeps the agent from its work, if anything does.
func (a *Agent) problem() string {
	if err := checkReadable(a.options.PodsDir); err != nil {
		return "cannot read the kubelet's pods directory: " + err.Error()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var problems []string
	for _, r := range a.runs {
		if problem := r.problem(); problem != "" {
			problems = append(problems, problem)
		}
	}
	if len(problems) == 0 {
		return ""
	}
	return slices.Min(problems) // the same one each time
}

func checkReadable(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if _, err := dir.Readdirnames(1); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
