package cli

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"trysail.dev/trysail/api/v1alpha1"
)

const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

func (d *doctor) checkProfiles(ctx context.Context) error {
	var list v1alpha1.AgentProfileList
	if err := d.list(ctx, d.namespaceFor(d.scope), d.selector, &list); err != nil {
		return err
	}
	if len(list.Items) == 0 {
		d.report(levelWarning, d.kubectlCommand("", "get", "agentprofiles", "-A"), "there is no AgentProfile %s, and a Task needs one", d.describeScope(d.scope))
	}
	for i := range list.Items {
		profile := &list.Items[i]
		name, before := "Profile "+d.displayName(profile.Namespace, profile.Name), len(d.findings)
		for _, check := range (profileChecks{doctor: d, profile: profile}).all() {
			d.runCheck(ctx, name, check)
		}
		if len(d.findings) == before {
			d.report(levelOK, "", "all that it refers to exists")
		}
	}
	return nil
}

// profileChecks looks up what a profile refers to. The manager cannot do all of it: it reads no Secrets.
type profileChecks struct {
	*doctor
	profile *v1alpha1.AgentProfile
}

func (p profileChecks) all() []func(context.Context) error {
	return []func(context.Context) error{p.checkConditions, p.checkProviders, p.checkOwnSecrets, p.checkCABundle, p.checkStorage,
		func(ctx context.Context) error { return p.checkServiceAccount(ctx, p.profile.Spec.ServiceAccountName) }}
}

func (p profileChecks) problem(fix []string, format string, args ...any) {
	p.report(levelProblem, p.kubectlCommand(p.profile.Namespace, fix...), format, args...)
}

func (p profileChecks) edit() []string { return []string{"edit", "agentprofile", p.profile.Name} }

func (p profileChecks) checkConditions(context.Context) error {
	for _, problem := range reportedProblems(p.profile) {
		p.problem(p.edit(), "the manager says: %s", problem)
	}
	return nil
}

func (p profileChecks) checkProviders(ctx context.Context) error {
	for _, name := range p.profile.Spec.Providers {
		var provider v1alpha1.Provider
		if err := p.get(ctx, p.profile.Namespace, name, &provider); apierrors.IsNotFound(err) {
			p.problem(p.edit(), "Provider %s does not exist", name)
			continue
		} else if err != nil {
			return err
		}
		secrets := append(v1alpha1.EnvSecrets(provider.Spec.Env), provider.Spec.Secrets()...)
		p.runCheck(ctx, p.check, func(ctx context.Context) error { return p.checkSecrets(ctx, secrets) })
		p.runCheck(ctx, p.check, func(ctx context.Context) error { return p.checkServiceAccount(ctx, provider.Spec.ServiceAccountName) })
	}
	return nil
}

func (p profileChecks) checkOwnSecrets(ctx context.Context) error {
	return p.checkSecrets(ctx, p.profile.Spec.Secrets())
}

func (p profileChecks) checkSecrets(ctx context.Context, refs []v1alpha1.SecretKeyRef) error {
	for _, ref := range refs {
		var secret corev1.Secret
		switch err := p.get(ctx, p.profile.Namespace, ref.Name, &secret); {
		case apierrors.IsNotFound(err):
			p.problem([]string{"create", "secret", "generic", ref.Name, "--from-file", ref.Key + "=FILE"}, "Secret %s does not exist", ref.Name)
		case err != nil:
			return err
		case len(secret.Data[ref.Key]) == 0:
			p.problem([]string{"edit", "secret", ref.Name}, "Secret %s has nothing under the key %s", ref.Name, ref.Key)
		}
	}
	return nil
}

func (p profileChecks) checkServiceAccount(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	err := p.get(ctx, p.profile.Namespace, name, &corev1.ServiceAccount{})
	if apierrors.IsNotFound(err) {
		p.problem([]string{"create", "serviceaccount", name}, "ServiceAccount %s does not exist", name)
		return nil
	}
	return err
}

func (p profileChecks) checkCABundle(ctx context.Context) error {
	ref := p.profile.Spec.Network.CABundle
	if ref == nil {
		return nil
	}
	var bundle corev1.ConfigMap
	switch err := p.get(ctx, p.profile.Namespace, ref.Name, &bundle); {
	case apierrors.IsNotFound(err):
		p.problem([]string{"create", "configmap", ref.Name, "--from-file", ref.Key + "=FILE"}, "ConfigMap %s does not exist", ref.Name)
	case err != nil:
		return err
	case strings.TrimSpace(bundle.Data[ref.Key]) == "" && len(bundle.BinaryData[ref.Key]) == 0:
		p.problem([]string{"edit", "configmap", ref.Name}, "ConfigMap %s has nothing under the key %s", ref.Name, ref.Key)
	}
	return nil
}

func (p profileChecks) checkStorage(ctx context.Context) error {
	storage := p.profile.Spec.Storage
	// An empty class name asks for a volume that was made by hand.
	if storage.Ephemeral || storage.StorageClassName != nil && *storage.StorageClassName == "" {
		return nil
	}
	var classes storagev1.StorageClassList
	if err := p.list(ctx, "", "", &classes); err != nil {
		return err
	}
	wanted := storage.StorageClassName
	switch {
	case wanted == nil && !slices.ContainsFunc(classes.Items, func(c storagev1.StorageClass) bool { return c.Annotations[defaultClassAnnotation] == "true" }):
		p.problem(p.edit(), "the cluster has no default StorageClass: set storage.storageClassName or storage.ephemeral")
	case wanted != nil && !slices.ContainsFunc(classes.Items, func(c storagev1.StorageClass) bool { return c.Name == *wanted }):
		p.problem(p.edit(), "StorageClass %s does not exist", *wanted)
	}
	return nil
}
