package agentprofile

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
)

// patchCounter answers each patch with err.
type patchCounter struct {
	client.Client
	patches int
	err     error
}

func (c *patchCounter) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	c.patches++
	return c.err
}

func TestAPodIsReleasedOnceWhileTheCacheLags(t *testing.T) {
	g, server := NewWithT(t), &patchCounter{err: errors.New("unavailable")}
	r := &Reconciler{Client: server, released: cache.NewExpiring()}
	release := func(cachedVersion string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod", ResourceVersion: cachedVersion}}
		return r.release(t.Context(), []*corev1.Pod{pod}, []policy.TrackedRun{{PodUID: pod.UID, Verdict: &v1alpha1.Verdict{}}}, nil)
	}

	g.Expect(release("1")).To(MatchError(server.err))
	server.err = nil
	g.Expect(release("1")).To(Succeed())
	g.Expect(release("1")).To(Succeed())
	g.Expect(server.patches).To(Equal(2), "one that failed, and one that did not")
	g.Expect(release("3")).To(Succeed())
	g.Expect(server.patches).To(Equal(3), "a later version has the finalizer again")
}
