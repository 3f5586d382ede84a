package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/podspec"
)

const (
	cleanupTimeout = 10 * time.Second
	// maxTranscriptLineBytes is far above any real line. A forged one could unpack to gigabytes.
	maxTranscriptLineBytes = 128 << 20
)

// transcriptReader gets a Task's transcript from its volume, through a pod's log.
type transcriptReader struct {
	image   string
	timeout time.Duration
}

func (r *transcriptReader) read(ctx context.Context, c *cluster, task *v1alpha1.Task, visit func(line string) error) (err error) {
	if err := c.checkVolume(ctx, task); err != nil {
		return err
	}
	runner, err := r.runnerImage(ctx, c, task)
	if err != nil {
		return err
	}
	pod, err := podspec.ReaderPod(task, c.profileOf(ctx, task), runner.Image, runner.ImagePullPolicy)
	if err != nil {
		return err
	}
	if err := c.client.Create(ctx, pod); err != nil {
		return err
	}
	defer func() {
		// An interrupted command cleans up too.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		if left := c.client.Delete(ctx, pod); !apierrors.IsNotFound(left) {
			err = errors.Join(err, left)
		}
	}()
	if err := r.waitForCompletion(ctx, c, pod); err != nil {
		return err
	}
	log, err := c.core.Pods(c.namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: podspec.ReaderContainer}).Do(ctx).Raw()
	if err != nil {
		return fmt.Errorf("reading the transcript: %w", err)
	}
	// The first pass only checks, so that part of a transcript is never printed as the whole.
	switch err := eachTranscriptLine(log, func(string) error { return nil }); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("the transcript has a line of more than %d MiB", maxTranscriptLineBytes>>20)
	case err != nil:
		return fmt.Errorf("the transcript did not come through the pod's log whole (%w): compressed, it must fit in the kubelet's "+
			"containerLogMaxSize, 10 MiB by default; for a larger one, mount the claim %s in a pod and use kubectl cp",
			err, task.Status.Volume.ClaimName)
	}
	return eachTranscriptLine(log, visit)
}

func eachTranscriptLine(log []byte, visit func(line string) error) error {
	transcript, err := handoff.UnpackTranscript(bytes.NewReader(log))
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(transcript)
	lines.Buffer(nil, maxTranscriptLineBytes)
	for lines.Scan() {
		if err := visit(lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// checkVolume fails early if the reader pod could never mount the volume.
func (c *cluster) checkVolume(ctx context.Context, task *v1alpha1.Task) error {
	if task.Status.RunCount == 0 {
		return errNotRun(task)
	}
	gone := task.Status.Volume == nil
	if !gone {
		// A user who may not read claims finds out from the pod.
		err := c.get(ctx, task.Namespace, task.Status.Volume.ClaimName, &corev1.PersistentVolumeClaim{})
		gone = apierrors.IsNotFound(err)
	}
	if gone {
		return fmt.Errorf("%s has no transcript: its volume has expired, or its storage is ephemeral", task.Name)
	}
	return nil
}

// runnerImage prefers the image of the latest run's pod, which a tenant may read and the node already has.
func (r *transcriptReader) runnerImage(ctx context.Context, c *cluster, task *v1alpha1.Task) (corev1.Container, error) {
	if r.image != "" {
		return corev1.Container{Image: r.image}, nil
	}
	for _, run := range slices.Backward(task.Status.Runs) {
		pod, err := c.getPod(ctx, run.Pod)
		if err != nil {
			continue
		}
		if i := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == podspec.InstallContainer }); i >= 0 {
			return pod.Spec.InitContainers[i], nil
		}
	}
	managers, err := c.managers(ctx)
	if len(managers) == 0 {
		return corev1.Container{}, errors.Join(errors.New("found neither a run's pod nor the manager: name Trysail's image with --image"), err)
	}
	return managers[0].Spec.Template.Spec.Containers[0], nil
}

// waitForCompletion waits for the pod to succeed, so that its error is never taken for the transcript.
func (r *transcriptReader) waitForCompletion(ctx context.Context, c *cluster, pod *corev1.Pod) error {
	deadline := time.Now().Add(r.timeout)
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		switch pod, err := c.getPod(ctx, pod.Name); {
		case err != nil:
			return false, err
		case pod.Status.Phase == corev1.PodFailed:
			return false, fmt.Errorf("reading the transcript: %s", podFailureReason(pod))
		case pod.Status.Phase != corev1.PodSucceeded && time.Now().After(deadline):
			return false, fmt.Errorf("the pod that reads the transcript did not finish within %s: %s", r.timeout, podFailureReason(pod))
		default:
			return pod.Status.Phase == corev1.PodSucceeded, nil
		}
	})
}

// podFailureReason is the most specific explanation in the status of a pod that has not succeeded.
func podFailureReason(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if ended := container.State.Terminated; ended != nil {
			return cmp.Or(ended.Message, ended.Reason)
		}
		if waiting := container.State.Waiting; waiting != nil {
			return cmp.Or(waiting.Message, waiting.Reason)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionFalse && condition.Message != "" {
			return condition.Message
		}
	}
	return cmp.Or(pod.Status.Message, "it is "+string(pod.Status.Phase))
}
