// Package route knows how Claude Code chooses an endpoint, a credential and a model id,
// and turns a Provider into the environment that makes it choose so.
package route

import (
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/route/routeenv"
)

const anthropicHost = "api.anthropic.com"

// flags are the variables that choose a cloud, the strongest first.
var flags = []struct {
	name  string
	route v1alpha1.Route
}{
	{routeenv.UseBedrock, v1alpha1.RouteBedrock},
	{routeenv.UseFoundry, v1alpha1.RouteFoundry},
	{routeenv.UseMantle, v1alpha1.RouteBedrock},
	{routeenv.UseVertex, v1alpha1.RouteVertex},
}

// Of returns the route that Claude Code takes under env. Later entries win.
// A flag or base URL whose value comes from elsewhere cannot be read, and counts as set.
func Of(env []corev1.EnvVar) v1alpha1.Route {
	for _, flag := range flags {
		if isOn(lookup(env, flag.name)) {
			return flag.route
		}
	}
	if leavesAnthropic(lookup(env, baseURL)) {
		return v1alpha1.RouteGateway
	}
	return v1alpha1.RouteAnthropic
}

// lookup returns the last entry of that name, or an empty one.
func lookup(env []corev1.EnvVar, name string) corev1.EnvVar {
	for _, variable := range slices.Backward(env) {
		if variable.Name == name {
			return variable
		}
	}
	return corev1.EnvVar{}
}

func isSet(v corev1.EnvVar) bool {
	return v.ValueFrom != nil || strings.TrimSpace(v.Value) != ""
}

// hasReference reports whether Kubernetes builds the value from other variables.
func hasReference(v corev1.EnvVar) bool {
	return strings.Contains(strings.ReplaceAll(v.Value, "$$", ""), "$(")
}

func isOn(v corev1.EnvVar) bool {
	switch strings.ToLower(strings.TrimSpace(v.Value)) {
	case "1", "true", "yes", "on":
		return true
	}
	return v.ValueFrom != nil || hasReference(v)
}

func leavesAnthropic(v corev1.EnvVar) bool {
	if !isSet(v) {
		return false
	}
	address, err := url.Parse(strings.TrimSpace(v.Value))
	return err != nil || !strings.EqualFold(address.Hostname(), anthropicHost)
}
