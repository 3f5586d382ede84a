package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/test/stage"
)

// The kinds of write that kills follow, in turn. A Task's status is written at each of its steps, so it has most turns.
var writesToCatch = []string{
	"POST pods", "PATCH tasks/status", "POST persistentvolumeclaims", "PATCH tasks/status",
	"PATCH routehealths/status", "PATCH tasks/status", "POST routehealths", "PATCH agentprofiles/status",
}

// killBetweenWrites also frees the dead manager's Lease, so that there is time for many such kills.
func (s *suite) killBetweenWrites(ctx context.Context, f fault) (hit string, err error) {
	// A manager that has just started catches up, and then meets the ordinary course of things.
	sleep(ctx, time.Duration(f.random.IntN(4000))*time.Millisecond)
	if _, err := s.awaitVictim(ctx, f); err != nil {
		return "", err
	}
	err = s.apiProxy.catch(ctx, writesToCatch[f.variant%len(writesToCatch)], 20*time.Second, func(last write) error {
		var lease *coordinationv1.Lease
		var pod *corev1.Pod
		// A manager can write before the kubelet has reported its container.
		err := within(ctx, shortTimeout, func() (err error) {
			if lease, pod, err = s.leader(ctx); err == nil && pod.Status.PodIP != last.from {
				return fmt.Errorf("the write came from %s, and the leader is %s", last.from, pod.Name)
			}
			return err
		})
		if err != nil {
			return err
		}
		hit = fmt.Sprintf("%s after %s", pod.Name, last.kind)
		s.saveManagerLog(pod)
		if err := killContainer(ctx, pod); err != nil {
			return err
		}
		return errors.Join(s.replacePod(ctx, pod), s.releaseLease(ctx, lease))
	})
	return hit, err
}

// killLeader leaves the Lease to expire, and the container to the kubelet.
func (s *suite) killLeader(ctx context.Context, f fault) (string, error) {
	v, err := s.awaitVictim(ctx, f)
	if err != nil {
		return "", err
	}
	lease, pod, err := s.leader(ctx)
	if err != nil {
		return "", err
	}
	s.saveManagerLog(pod)
	if err := killContainer(ctx, pod); err != nil {
		return "", err
	}
	var next *corev1.Pod
	err = eventually(ctx, func() (err error) {
		var current *coordinationv1.Lease
		if current, next, err = s.leader(ctx); err == nil && holder(current) == holder(lease) {
			return errors.New("no manager took over")
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s under %s, followed by %s", pod.Name, v, next.Name), nil
}

func (s *suite) leader(ctx context.Context) (*coordinationv1.Lease, *corev1.Pod, error) {
	lease := &coordinationv1.Lease{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: stage.SystemNamespace, Name: stage.Manager}, lease); err != nil {
		return nil, nil, err
	}
	for _, pod := range s.running(stage.Manager) {
		if strings.HasPrefix(holder(lease), pod.Name+"_") {
			return lease, pod, nil
		}
	}
	return nil, nil, fmt.Errorf("the leader %q is not running", holder(lease))
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// releaseLease takes the Lease from its dead holder, and from no other.
func (s *suite) releaseLease(ctx context.Context, held *coordinationv1.Lease) error {
	return eventually(ctx, func() error {
		lease := &coordinationv1.Lease{}
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(held), lease); err != nil || holder(lease) != holder(held) {
			return err
		}
		lease.Spec.HolderIdentity = nil
		return s.Client.Update(ctx, lease)
	})
}

func (s *suite) killAgent(ctx context.Context, _ fault, v victim) error {
	for _, agent := range s.running(stage.Agent) {
		if agent.Spec.NodeName == v.pod.Spec.NodeName {
			if err := killContainer(ctx, agent); err != nil {
				return err
			}
			return s.replacePod(ctx, agent)
		}
	}
	return errors.New("no agent runs there")
}

// running returns the pods of one of Trysail's programs whose container runs.
func (s *suite) running(program string) []*corev1.Pod {
	return s.pods.where(func(pod *corev1.Pod) bool {
		containers := pod.Status.ContainerStatuses
		return pod.Labels["app.kubernetes.io/name"] == program && pod.DeletionTimestamp == nil && len(containers) == 1 && containers[0].State.Running != nil
	})
}

// replacePod deletes a pod whose container was killed, since the kubelet restarts it ever more slowly.
func (s *suite) replacePod(ctx context.Context, pod *corev1.Pod) error {
	return eventually(ctx, func() error { return client.IgnoreNotFound(s.Client.Delete(ctx, pod.DeepCopy())) })
}

func (s *suite) forceDeletePod(ctx context.Context, _ fault, v victim) error {
	return s.Client.Delete(ctx, v.pod.DeepCopy(), client.GracePeriodSeconds(0))
}

// memoryHogs pass memoryLimit together. Each is smaller than Claude Code, which the kernel so picks.
const memoryHogs = `for n in {1..24}; do { { head -c 16M /dev/zero; sleep 20; } | tail; } &>/dev/null </dev/null & done`

func (s *suite) exhaustMemory(ctx context.Context, _ fault, v victim) error {
	s.locked(func() { s.exemptions.oomKilled.Insert(v.pod.Name) })
	// The container may end under the command, so its status is what tells.
	execErr := runCommand(ctx, "kubectl", "exec", "--namespace", v.pod.Namespace, v.pod.Name, "--", "bash", "-c", memoryHogs)
	var end *corev1.ContainerStateTerminated
	err := eventually(ctx, func() error {
		pod := s.pods.get(v.pod.UID)
		var cutOff bool
		s.locked(func() { cutOff = s.disruptedNode == v.pod.Spec.NodeName })
		if pod == nil || cutOff {
			return nil
		}
		if end = podspec.RunStatus(pod).State.Terminated; end == nil {
			return errors.New("the run goes on")
		}
		return nil
	})
	if end == nil || end.Reason != "OOMKilled" || end.ExitCode == 0 {
		return errors.Join(errors.New("the run did not end for lack of memory"), execErr, err)
	}
	return nil
}

// killContainer has the node's containerd send SIGKILL to a pod's only container.
func killContainer(ctx context.Context, pod *corev1.Pod) error {
	socket, err := nodePath(pod.Spec.NodeName, "/run/containerd/containerd.sock")
	if err != nil {
		return err
	}
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	return runCommand(ctx, "ctr", "--address", socket, "--namespace", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", id)
}

// nodePath leads to a node's file, through its process 1. It fails while the node has no power.
func nodePath(node, path string) (string, error) {
	pid, err := os.ReadFile(filepath.Join(os.Getenv("TRYSAIL_CLUSTER"), "state", node+".pid"))
	return filepath.Join("/proc", strings.TrimSpace(string(pid)), "root", path), err
}

func runCommand(ctx context.Context, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(string(output)))
	}
	return nil
}
