package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
)

func (s *suite) deleteTask(ctx context.Context, f fault, v victim) error {
	s.locked(func() { s.exemptions.deletedTasks.Insert(v.task.Name) })
	propagation := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}
	return s.Client.Delete(ctx, v.task.DeepCopy(), client.PropagationPolicy(propagation[f.variant%len(propagation)]))
}

func (s *suite) deleteNamespace(ctx context.Context, _ fault, v victim) error {
	if v.pod.Namespace != s.namespaceOf(transientTeam) {
		return errors.New("it is being deleted already")
	}
	s.locked(func() { s.exemptions.deletedNamespaces.Insert(v.pod.Namespace) })
	return eventually(ctx, func() error {
		return client.IgnoreNotFound(s.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v.pod.Namespace}}))
	})
}

func profileOf(v victim) *v1alpha1.AgentProfile {
	return &v1alpha1.AgentProfile{ObjectMeta: metav1.ObjectMeta{Namespace: v.pod.Namespace, Name: profileName}}
}

// deleteProfile leaves it to repair to restore the profile.
func (s *suite) deleteProfile(ctx context.Context, _ fault, v victim) error {
	return s.Client.Delete(ctx, profileOf(v))
}

func (s *suite) editProfile(ctx context.Context, f fault, v victim) error {
	return patch(ctx, s.Client, profileOf(v), func(profile *v1alpha1.AgentProfile) {
		spec := &profile.Spec
		spec.Claude.AppendSystemPrompt = fmt.Sprintf("This is edit %d.", f.variant)
		spec.MaxConcurrentRuns = 4 + f.random.Int32N(3)
		spec.Policy.ParkAfter, spec.Policy.FailAfter = 2+f.random.Int32N(5), 1+f.random.Int32N(3)
	})
}

func (s *suite) deleteDevice(ctx context.Context, _ fault, v victim) error {
	return s.Client.Delete(ctx, &v1alpha1.Device{ObjectMeta: metav1.ObjectMeta{Name: v.pod.Spec.NodeName}})
}

// deleteRouteHealth prefers one that has counted failures, in any namespace, to those of the victim's route.
func (s *suite) deleteRouteHealth(ctx context.Context, f fault, v victim) error {
	routes := s.routes.where(func(route *v1alpha1.RouteHealth) bool { return route.Status.Failures > 0 })
	if len(routes) == 0 {
		routes = s.routes.where(func(route *v1alpha1.RouteHealth) bool { return route.Namespace == v.pod.Namespace })
	}
	if len(routes) == 0 {
		return errors.New("there is none")
	}
	return s.Client.Delete(ctx, pick(f.random, routes).DeepCopy())
}

// fillVolume keeps the victim's volume full for two to four steps.
func (s *suite) fillVolume(ctx context.Context, f fault, v victim) error {
	claim := v.task.Status.Volume
	volumes := s.volumes.where(func(pv *corev1.PersistentVolume) bool {
		return claim != nil && pv.Spec.Local != nil && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.Name == claim.ClaimName
	})
	if len(volumes) == 0 {
		return errors.New("it has no volume")
	}
	filler, err := nodePath(v.pod.Spec.NodeName, filepath.Join(volumes[0].Spec.Local.Path, "filler"))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(filler) }() // It may have gone with the volume.
	if err := os.WriteFile(filler, make([]byte, volumes[0].Spec.Capacity.Storage().Value()), 0o600); !errors.Is(err, syscall.ENOSPC) {
		return errors.Join(errors.New("the volume did not fill up"), err)
	}
	sleep(ctx, time.Duration(2+f.random.IntN(3))*stepDuration)
	return nil
}
