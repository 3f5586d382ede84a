package agentprofile

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/policy"
)

// A run's cost is in its Task's status, and the Task can be deleted at any time. So the run's pod, which has the outcome,
// keeps a finalizer until that cost is in the profile's spend. A Job's pods are tracked in the same way.

// trackedIndex files the pods that have the finalizer by their profile.
const trackedIndex = "trackedProfile"

// maxCacheLag is how long a release is remembered. A pod that is released again costs only a write.
const maxCacheLag = time.Minute

func trackedProfile(pod client.Object) []string {
	if !slices.Contains(pod.GetFinalizers(), v1alpha1.SpendFinalizer) {
		return nil
	}
	return []string{pod.GetAnnotations()[v1alpha1.ProfileAnnotation]}
}

// trackedRuns gives the run of each pod. It looks in the same Tasks that are
// counted, so that a Task deleted in between cannot have its run counted both ways.
func (r *Reconciler) trackedRuns(pods []*corev1.Pod, tasks []*v1alpha1.Task, now time.Time) []policy.TrackedRun {
	byUID := make(map[string]*v1alpha1.Task, len(tasks))
	for _, task := range tasks {
		byUID[string(task.UID)] = task
	}
	tracked := make([]policy.TrackedRun, len(pods))
	for i, pod := range pods {
		tracked[i].PodUID = pod.UID
		if run := runOf(pod, byUID[pod.Labels[v1alpha1.TaskUIDLabel]]); run != nil {
			tracked[i].Verdict = run.Verdict
		} else if podspec.IsOver(pod) || podspec.IsGone(pod) {
			grant := podspec.ReadGrant(pod)
			progress := policy.ProgressOf(grant, podspec.ReadOutcome(pod), podspec.ReadProgress(pod), r.Prices, now)
			tracked[i] = policy.TrackedRun{PodUID: pod.UID, GrantedAt: grant.GrantedAt.Time, Verdict: &v1alpha1.Verdict{Progress: progress}, Orphaned: true}
		}
	}
	return tracked
}

func runOf(pod *corev1.Pod, task *v1alpha1.Task) *v1alpha1.Run {
	if task == nil {
		return nil
	}
	if i := slices.IndexFunc(task.Status.Runs, func(run v1alpha1.Run) bool { return run.Pod == pod.Name }); i >= 0 {
		return &task.Status.Runs[i]
	}
	return nil
}

// release takes the finalizer off the pods whose runs are in the spend, and leaves any other finalizer as it is.
func (r *Reconciler) release(ctx context.Context, pods []*corev1.Pod, runs []policy.TrackedRun, spend *v1alpha1.ProfileSpend) error {
	var counted []*corev1.Pod
	for i, run := range runs {
		if releasedAt, _ := r.released.Get(run.PodUID); releasedAt != pods[i].ResourceVersion && run.IsIn(spend) {
			counted = append(counted, pods[i])
		}
	}
	return store.InParallel(counted, func(pod *corev1.Pod) error {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q]}}`, pod.UID, v1alpha1.SpendFinalizer)
		err := client.IgnoreNotFound(r.Client.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch)))
		if err == nil {
			r.released.Set(pod.UID, pod.ResourceVersion, maxCacheLag)
		}
		return err
	})
}
