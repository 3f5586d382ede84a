package podspec

import (
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"
)

// Patch lays a user's podTemplate, a strategic merge patch, over base. It refuses fields that a pod does not have.
func Patch(base corev1.PodTemplateSpec, patch *runtime.RawExtension) (corev1.PodTemplateSpec, error) {
	if patch == nil || len(patch.Raw) == 0 {
		return base, nil
	}
	var patched corev1.PodTemplateSpec
	// Decoding the patch by itself names a field of the wrong type, which merging does not.
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(patch.Raw, &corev1.PodTemplateSpec{}); err != nil {
		return patched, err
	}
	original, err := json.Marshal(base)
	if err != nil {
		return patched, err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch.Raw, base)
	if err != nil {
		return patched, err
	}
	unknownFields, err := strictjson.UnmarshalStrict(merged, &patched)
	return patched, errors.Join(append(unknownFields, err)...)
}
