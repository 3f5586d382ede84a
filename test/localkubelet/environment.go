package localkubelet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/runner"
)

var reference = regexp.MustCompile(`\$\$|\$\([^)]+\)`)

// environment is a container's whole environment. Its home and temporary folders are under its root.
func (w *worker) environment(ctx context.Context, container *corev1.Container, root string) ([]string, error) {
	temp := filepath.Join(root, "tmp")
	env := slices.Concat(w.Env, []string{
		runner.RootVariable + "=" + root, runner.PodIPVariable + "=" + w.ip,
		"HOME=" + temp, "TMPDIR=" + temp, "CLAUDE_CODE_TMPDIR=" + temp,
	})
	expansions := map[string]string{"$$": "$"}
	for _, variable := range container.Env {
		value := reference.ReplaceAllStringFunc(variable.Value, func(match string) string {
			if expanded, known := expansions[match]; known {
				return expanded
			}
			return match
		})
		if variable.ValueFrom != nil {
			var err error
			if value, err = w.secretValue(ctx, variable.ValueFrom.SecretKeyRef); err != nil {
				return nil, err
			}
		}
		expansions["$("+variable.Name+")"] = value
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

func (w *worker) secretValue(ctx context.Context, ref *corev1.SecretKeySelector) (string, error) {
	if ref == nil {
		return "", fmt.Errorf("%w: valueFrom other than secretKeyRef", errors.ErrUnsupported)
	}
	secret, err := w.api.CoreV1().Secrets(w.pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	value, found := secret.Data[ref.Key]
	if !found {
		return "", fmt.Errorf("the Secret %s has no key %s", ref.Name, ref.Key)
	}
	return string(value), nil
}
