// Package install_test tests what config/ installs, and the manifests in the docs.
package install_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"trysail.dev/trysail/test/testenv"
	"trysail.dev/trysail/test/testenv/tools"
)

const root = "../.."

func TestInstall(t *testing.T) {
	RegisterFailHandler(Fail)
	log.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "install")
}

// must fails the spec on an error.
func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func inRepo(path string) string { return filepath.Join(root, path) }

func read(path string) string { return string(must(os.ReadFile(inRepo(path)))) }

// write puts a file in dir and returns its path.
func write(dir, name, content string) string {
	path := filepath.Join(dir, name)
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func run(program string, args ...string) (string, error) {
	return tools.Run("", must(tools.Path(program)), args...)
}

// startCluster starts a control plane that lasts as long as the calling node's container.
func startCluster() *testenv.Env {
	env := must(testenv.Start())
	DeferCleanup(env.Stop)
	return env
}

// startEmptyCluster starts one that has never heard of Trysail.
func startEmptyCluster() *testenv.Env {
	env := must(testenv.StartEmpty())
	DeferCleanup(env.Stop)
	return env
}

// manifests holds objects by "Kind/name", with "namespace/" before the name outside trysail-system.
type manifests map[string]*unstructured.Unstructured

func parse(text string) manifests {
	GinkgoHelper()
	all := manifests{}
	for _, object := range documents(text) {
		key := object.GetKind() + "/" + object.GetName()
		if namespace := object.GetNamespace(); namespace != "" && namespace != "trysail-system" {
			key = object.GetKind() + "/" + namespace + "/" + object.GetName()
		}
		Expect(all).NotTo(HaveKey(key), "an object appears twice")
		all[key] = object
	}
	return all
}

func documents(text string) []*unstructured.Unstructured {
	GinkgoHelper()
	var objects []*unstructured.Unstructured
	decoder := kubeyaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var raw runtime.RawExtension
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Expect(err).NotTo(HaveOccurred())
		if len(raw.Raw) > 0 {
			object := &unstructured.Unstructured{}
			Expect(object.UnmarshalJSON(raw.Raw)).To(Succeed())
			objects = append(objects, object)
		}
	}
}

func kustomize(dir string) manifests {
	GinkgoHelper()
	return parse(must(run("kubectl", "kustomize", dir)))
}

// typed returns one of the manifests as a T.
func typed[T any](all manifests, key string) (object T) {
	GinkgoHelper()
	Expect(all[key]).NotTo(BeNil(), "there is no %s", key)
	Expect(yaml.Unmarshal(must(all[key].MarshalJSON()), &object)).To(Succeed())
	return object
}
