package agent

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/apimachinery/lease"
	"k8s.io/klog/v2"
)

const (
	leaseSeconds  = 40
	nameLabel     = "app.kubernetes.io/name"
	appName       = "trysail-agent"
	renewInterval = 10 * time.Second
)

// renewLease shows that the agent is alive, until ctx ends.
func (a *Agent) renewLease(ctx context.Context) {
	o := a.options
	prepare := func(l *coordinationv1.Lease) error { return a.setLeaseMetadata(ctx, l) }
	lease.NewController(a.clock, a.clientset, o.NodeName, leaseSeconds, nil, renewInterval, o.NodeName, o.Namespace, prepare).Run(ctx)
}

func (a *Agent) setLeaseMetadata(ctx context.Context, l *coordinationv1.Lease) error {
	metav1.SetMetaDataLabel(&l.ObjectMeta, nameLabel, appName)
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
