package agent

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"trysail.dev/trysail/api/v1alpha1"
)

const requestTimeout = 10 * time.Second

var (
	// errObsolete says that no further report on this run is wanted.
	errObsolete = errors.New("the Task is gone or has a later run")
	// errNotRecorded passes once the manager has seen the pod bound.
	errNotRecorded = errors.New("the pod is not recorded as the Task's last run")
)

// metadataOnly asks for a response without the Task's spec and status.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// statusWriter applies one run's reports.
//
// The API server ignores metadata.uid in a patch of a custom resource's status. So each report
// names a resourceVersion at which the run is known to be the Task's last.
type statusWriter struct {
	api rest.Interface
	// task has no resourceVersion until the run has been found in it.
	task metav1.ObjectMeta
	pod  types.UID
}

// statusPatch is a Task without its spec.
type statusPatch struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta   `json:"metadata"`
	Status          v1alpha1.TaskStatus `json:"status"`
}

// patchTest is a JSON Patch operation that changes nothing.
type patchTest struct {
	Op    string    `json:"op"`
	Path  string    `json:"path"`
	Value types.UID `json:"value"`
}

// write needs an earlier call to confirm.
func (w *statusWriter) write(ctx context.Context, status v1alpha1.TaskStatus) error {
	if err := w.apply(ctx, status); !apierrors.IsConflict(err) {
		return err
	}
	if _, err := w.confirm(ctx); err != nil {
		return err
	}
	return w.apply(ctx, status)
}

// confirm learns the Task's resourceVersion and returns its status, provided that its last run has this pod.
func (w *statusWriter) confirm(ctx context.Context) (v1alpha1.TaskStatus, error) {
	status, err := w.send(ctx, w.api.Patch(types.JSONPatchType).SetHeader("Accept", runtime.ContentTypeJSON), []patchTest{
		{Op: "test", Path: "/metadata/uid", Value: w.task.UID},
		{Op: "test", Path: "/status/runs/-1/podUID", Value: w.pod},
	})
	switch {
	case !apierrors.IsInvalid(err):
		return status, err
	case w.task.ResourceVersion == "":
		return status, errNotRecorded
	default:
		return status, errObsolete
	}
}

func (w *statusWriter) apply(ctx context.Context, status v1alpha1.TaskStatus) error {
	kind := metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Task"}
	request := w.api.Patch(types.ApplyPatchType).Param("force", "true").SetHeader("Accept", metadataOnly)
	_, err := w.send(ctx, request, statusPatch{TypeMeta: kind, Metadata: w.task, Status: status})
	return err
}

func (w *statusWriter) send(ctx context.Context, request *rest.Request, patch any) (v1alpha1.TaskStatus, error) {
	var task statusPatch
	body, err := json.Marshal(patch)
	if err != nil {
		return task.Status, err
	}
	result := request.AbsPath("apis", v1alpha1.GroupVersion.String()).
		Namespace(w.task.Namespace).Resource("tasks").Name(w.task.Name).SubResource("status").
		Param("fieldManager", v1alpha1.AgentFieldOwner).Timeout(requestTimeout).Body(body).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return task.Status, errObsolete
	} else if err != nil {
		return task.Status, err
	}
	response, _ := result.Raw() // Its error is the one above.
	if err := json.Unmarshal(response, &task); err != nil {
		return task.Status, err
	}
	w.task.ResourceVersion = task.Metadata.ResourceVersion
	return task.Status, nil
}
