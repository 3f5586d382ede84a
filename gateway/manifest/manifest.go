// Package manifest reads a gateway's configuration from Kubernetes manifests, with the
// defaults and the validation that an API server would apply to them.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"trysail.dev/trysail/api/v1alpha1"
)

const maxFileBytes = 16 << 20

// Set is one ModelGateway and what it refers to.
type Set struct {
	Gateway   *v1alpha1.ModelGateway
	Providers map[string]*v1alpha1.Provider
	Keys      []*v1alpha1.VirtualKey
	// SecretsDir holds the Secrets that no manifest defines, each key as the file NAME/KEY.
	SecretsDir string

	secrets map[string]*corev1.Secret
	seen    map[string]bool
}

// Load reads the manifests in the files. It skips the kinds that a gateway has no use for.
func Load(paths ...string) (*Set, error) {
	set := &Set{Providers: map[string]*v1alpha1.Provider{}, secrets: map[string]*corev1.Secret{}, seen: map[string]bool{}}
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		if err := set.addDocuments(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if set.Gateway == nil {
		return nil, fmt.Errorf("there is no ModelGateway in %s", strings.Join(paths, ", "))
	}
	for _, key := range set.Keys {
		if key.Spec.Gateway != set.Gateway.Name {
			return nil, fmt.Errorf("VirtualKey %q is for the gateway %q, but the ModelGateway is named %q", key.Name, key.Spec.Gateway, set.Gateway.Name)
		}
	}
	return set, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return text, err
}

func (s *Set) addDocuments(text []byte) error {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		if err == nil {
			err = s.add(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

type envelope struct {
	metav1.TypeMeta
	Metadata struct{ Name string }
	Items    []json.RawMessage
}

func (s *Set) add(object []byte) error {
	var head *envelope
	if err := json.Unmarshal(object, &head); err != nil {
		return errors.New("it is not a Kubernetes object")
	}
	switch {
	case head == nil: // nothing but comments
		return nil
	case head.Kind == "" || head.APIVersion == "":
		return errors.New("it needs apiVersion and kind")
	case strings.HasSuffix(head.Kind, "List"):
		for _, item := range head.Items {
			if err := s.add(item); err != nil {
				return err
			}
		}
		return nil
	}
	if err := s.addObject(head, object); err != nil {
		return fmt.Errorf("%s %q: %w", head.Kind, head.Metadata.Name, err)
	}
	return nil
}

func (s *Set) addObject(head *envelope, object []byte) error {
	name := head.Metadata.Name
	switch head.Kind {
	case "Secret":
		s.secrets[name] = &corev1.Secret{}
		return errors.Join(s.checkName(head), decode(object, s.secrets[name]))
	case "Provider":
		s.Providers[name] = &v1alpha1.Provider{}
		return errors.Join(s.checkName(head), decodeCustomResource(head, object, s.Providers[name]))
	case "VirtualKey":
		key := &v1alpha1.VirtualKey{}
		s.Keys = append(s.Keys, key)
		return errors.Join(s.checkName(head), decodeCustomResource(head, object, key))
	case "ModelGateway":
		if s.Gateway != nil {
			return fmt.Errorf("one process serves one ModelGateway, and %q came first", s.Gateway.Name)
		}
		s.Gateway = &v1alpha1.ModelGateway{}
		return errors.Join(s.checkName(head), decodeCustomResource(head, object, s.Gateway))
	}
	// A misspelt VirtualKey must not be skipped like an unrelated kind.
	ours := strings.HasPrefix(head.APIVersion, v1alpha1.GroupVersion.Group+"/")
	if ours && !slices.Contains([]string{"AgentProfile", "Task", "Device", "RouteHealth"}, head.Kind) {
		return errors.New("there is no such kind")
	}
	return nil
}

func (s *Set) checkName(head *envelope) error {
	id := head.Kind + "/" + head.Metadata.Name
	switch {
	case head.Metadata.Name == "":
		return errors.New("metadata.name is required")
	case s.seen[id]:
		return errors.New("it is defined twice")
	}
	s.seen[id] = true
	return nil
}

func decode(object []byte, into any) error {
	unknownFields, err := strictjson.UnmarshalStrict(object, into)
	return errors.Join(append(unknownFields, err)...)
}

// Secret gives the value of a Secret's key, without the white space that editors and echo leave around it.
func (s *Set) Secret(ref v1alpha1.SecretKeyRef) (string, error) {
	var value string
	if secret := s.secrets[ref.Name]; secret != nil {
		value = string(secret.Data[ref.Key])
		if text, ok := secret.StringData[ref.Key]; ok {
			value = text
		}
	} else if s.SecretsDir != "" {
		content, err := os.ReadFile(s.SecretsDir + "/" + ref.Name + "/" + ref.Key)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return "", err
		}
		value = string(content)
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("the key %q of Secret %q is missing or empty", ref.Key, ref.Name)
	}
	return value, nil
}

// ProvidersInUse names the Providers that a rule or a key refers to, whether or not they exist.
func (s *Set) ProvidersInUse() []string {
	names := map[string]bool{}
	for _, name := range s.Gateway.Spec.ProviderNames() {
		names[name] = true
	}
	for _, key := range s.Keys {
		for _, target := range key.Spec.Providers {
			names[target.Provider] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}
