package localkubelet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Why a pod is stopped.
var (
	errDeleted  = errors.New("the pod was deleted")
	errDeadline = errors.New("the pod was active for longer than its deadline")
)

// worker runs one pod's containers, one after another.
type worker struct {
	*Kubelet
	pod     *corev1.Pod
	dir     string
	ip      string
	started metav1.Time
	stop    context.CancelCauseFunc

	// statuses has the init containers first.
	statuses []corev1.ContainerStatus
}

func (k *Kubelet) start(ctx context.Context, pod *corev1.Pod) *worker {
	w := &worker{Kubelet: k, pod: pod, dir: filepath.Join(k.Dir, "pods", string(pod.UID)), ip: NewPodIP(), started: metav1.Now()}
	var alive context.Context
	alive, w.stop = context.WithCancelCause(ctx)
	k.running.Go(func() {
		phase := w.runContainers(alive)
		_ = os.RemoveAll(w.dir) // What is left goes with Dir.
		w.report(alive, phase)
	})
	return w
}

func (w *worker) isOverdue(deadlineSeconds *int64) bool {
	return deadlineSeconds != nil && time.Since(w.started.Time) >= time.Duration(*deadlineSeconds)*time.Second
}

func (w *worker) runContainers(ctx context.Context) corev1.PodPhase {
	containers := slices.Concat(w.pod.Spec.InitContainers, w.pod.Spec.Containers)
	for _, container := range containers {
		w.statuses = append(w.statuses, corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: waiting("PodInitializing", "")})
	}
	for i := range containers {
		if err := w.runContainer(ctx, &containers[i], &w.statuses[i].State); err != nil {
			if ctx.Err() == nil {
				w.statuses[i].State = waiting("CreateContainerConfigError", err.Error())
				w.report(ctx, corev1.PodPending)
			}
			<-ctx.Done()
			return corev1.PodFailed
		}
		if w.statuses[i].State.Terminated.ExitCode != 0 {
			return corev1.PodFailed
		}
	}
	return corev1.PodSucceeded
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// runContainer returns an error if the container cannot start, and otherwise leaves its end in state.
func (w *worker) runContainer(ctx context.Context, container *corev1.Container, state *corev1.ContainerState) error {
	root := filepath.Join(w.dir, "containers", container.Name)
	cmd, err := w.command(ctx, container, root)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(w.LogDir, w.pod.Namespace+"_"+w.pod.Name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}

	started, phase := metav1.Now(), corev1.PodPending
	if container.Name == w.pod.Spec.Containers[0].Name {
		phase = corev1.PodRunning
	}
	*state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	w.report(ctx, phase)

	_ = cmd.Wait() // The exit status says it all.
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	message, _ := os.ReadFile(filepath.Join(root, container.TerminationMessagePath)) // It need leave none.
	end := &corev1.ContainerStateTerminated{
		ExitCode: exitCode(cmd.ProcessState), Reason: "Completed", Message: string(message), StartedAt: started, FinishedAt: metav1.Now(),
	}
	if end.ExitCode != 0 {
		end.Reason = "Error"
	}
	*state = corev1.ContainerState{Terminated: end}
	return nil
}

func exitCode(process *os.ProcessState) int32 {
	if status := process.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(process.ExitCode())
}

// command sets up a container's root, and returns its process, which ends with ctx.
func (w *worker) command(ctx context.Context, container *corev1.Container, root string) (*exec.Cmd, error) {
	if len(w.pod.Spec.Containers) > 1 || container.RestartPolicy != nil || len(container.Command) == 0 || len(container.EnvFrom) > 0 {
		return nil, fmt.Errorf("%w: sidecars, envFrom and an image's own command", errors.ErrUnsupported)
	}
	if err := w.mount(ctx, container, root); err != nil {
		return nil, err
	}
	env, err := w.environment(ctx, container, root)
	if err != nil {
		return nil, err
	}
	program, inImage := w.Programs[container.Command[0]]
	if !inImage {
		program = filepath.Join(root, container.Command[0])
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(container.Command[1:], container.Args)...)
	cmd.Dir, cmd.Env = filepath.Join(root, container.WorkingDir), env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Duration(max(*w.pod.Spec.TerminationGracePeriodSeconds, 1)) * time.Second
	return cmd, nil
}

// report writes the pod's status, also once ctx has ended.
func (w *worker) report(ctx context.Context, phase corev1.PodPhase) {
	overdue := errors.Is(context.Cause(ctx), errDeadline) && (phase == corev1.PodFailed || phase == corev1.PodSucceeded)
	ctx, pods, inits := context.WithoutCancel(ctx), w.api.CoreV1().Pods(w.pod.Namespace), len(w.pod.Spec.InitContainers)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := pods.Get(ctx, w.pod.Name, metav1.GetOptions{})
		if err != nil || pod.UID != w.pod.UID {
			return err
		}
		pod.Status.Phase, pod.Status.StartTime = phase, &w.started
		pod.Status.PodIP, pod.Status.PodIPs = w.ip, []corev1.PodIP{{IP: w.ip}}
		pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = w.statuses[:inits], w.statuses[inits:]
		if overdue {
			pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "DeadlineExceeded", errDeadline.Error()
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		slog.Error("Cannot report", "pod", w.pod.Name, "error", err)
	}
}
