package route

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/route/routeenv"
)

// Launch is everything that has a say in a run's route.
type Launch struct {
	DeviceEnv, ProfileEnv []corev1.EnvVar
	// Provider is nil when env decides.
	Provider *v1alpha1.Provider
	// GatewayURL is the address of the ModelGateway that the Provider names, if it names one.
	GatewayURL string
}

// Setting is what a pod needs to take its route.
type Setting struct {
	// Env holds each name once, in an order in which $(VAR) references resolve.
	Env       []corev1.EnvVar
	Files     []SecretFile
	PodLabels map[string]string
}

// SecretFile is a credential that must be mounted, with EnvName set to its path.
type SecretFile struct {
	EnvName string
	Secret  v1alpha1.SecretKeyRef
}

// Env layers profile env over device env. A Provider then removes whatever in them belongs to any route,
// and adds its own, so that the pod holds only the credential of the route it takes.
func Env(launch Launch) Setting {
	var s Setting
	s.set(launch.DeviceEnv...)
	s.set(launch.ProfileEnv...)
	if launch.Provider == nil {
		return s
	}
	spec := &launch.Provider.Spec
	for _, variables := range []routeenv.Variables{routeenv.Common, cloudOf[spec.Route()], cloudOf[Of(launch.DeviceEnv)], cloudOf[Of(s.Env)]} {
		s.unset(variables.IsSpecific)
	}

	s.setAliases(spec.Models)
	s.set(spec.Env...)
	s.unset(func(name string) bool { return slices.Contains(routeenv.Flags, name) })
	s.setProvider(spec, launch.GatewayURL)
	return s
}

// set overrides by name. A reference sees only earlier variables, so a plain value
// keeps the place of the one it replaces, and a value with references goes last.
func (s *Setting) set(variables ...corev1.EnvVar) {
	for _, variable := range variables {
		if hasReference(variable) {
			s.unset(func(name string) bool { return name == variable.Name })
		}
		i := slices.IndexFunc(s.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name })
		if i < 0 {
			s.Env = append(s.Env, *variable.DeepCopy())
		} else {
			s.Env[i] = *variable.DeepCopy()
		}
	}
}

func (s *Setting) unset(matches func(name string) bool) {
	s.Env = slices.DeleteFunc(s.Env, func(v corev1.EnvVar) bool { return matches(v.Name) })
}
