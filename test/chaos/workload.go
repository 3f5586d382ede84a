package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/cluster"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
	"trysail.dev/trysail/test/stage"
)

const (
	gitSecretName = "git"
	profileName   = "default"
	memoryLimit   = "256Mi"
)

// A team has one namespace at a time, named for it, and keeps some Tasks in flight there.
type team struct {
	name         string
	storageClass string
	inFlight     int
}

var (
	steadyTeam = team{"steady", cluster.SharedStorage, 4}
	// limitedTeam's volumes fill up, and lose their content with their node's power.
	limitedTeam = team{"limited", cluster.LimitedStorage, 3}
	// transientTeam's namespaces get deleted.
	transientTeam = team{"transient", cluster.SharedStorage, 2}

	teams = []team{steadyTeam, limitedTeam, transientTeam}
)

func (t team) owns(namespace string) bool { return strings.HasPrefix(namespace, t.name+"-") }

// namespaceOf is the first of a team's namespaces that no fault has deleted.
func (s *suite) namespaceOf(t team) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%s-%d", t.name, n); !s.exemptions.deletedNamespaces.Has(name) {
			return name
		}
	}
}

// profile sends each pod's name as its credential, so that the fake's log tells runs apart.
func (s *suite) profile(t team, namespace string) *v1alpha1.AgentProfile {
	podName := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}
	return &v1alpha1.AgentProfile{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: profileName}, Spec: v1alpha1.AgentProfileSpec{
		Image:   cluster.ClaudeCodeImage,
		Env:     []corev1.EnvVar{{Name: "ANTHROPIC_BASE_URL", Value: s.fakeURL}, {Name: "ANTHROPIC_AUTH_TOKEN", ValueFrom: podName}},
		Claude:  v1alpha1.ClaudeSettings{MaxRetries: new(int32(0))},
		Storage: v1alpha1.Storage{StorageClassName: &t.storageClass, Size: new(resource.MustParse("16Mi"))},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memoryLimit)},
		},
		Git: v1alpha1.GitSettings{Credentials: []v1alpha1.GitCredential{{
			URLPrefix: s.forge.url + gitserver.PathPrefix, Username: gitUsername, Token: &v1alpha1.SecretKeyRef{Name: gitSecretName, Key: "token"},
		}}},
		Policy: stage.QuickPolicy(),
	}}
}

func (s *suite) keepTasksInFlight(ctx context.Context) {
	created := 0
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		s.repair(ctx)
		s.sendFollowUps(ctx)
		for _, t := range teams {
			namespace := s.namespaceOf(t)
			inFlight := s.tasks.where(func(task *v1alpha1.Task) bool { return task.Namespace == namespace && !task.Status.Finished() })
			if len(inFlight) < t.inFlight {
				s.logRetry(s.createTask(ctx, namespace, fmt.Sprintf("task-%03d", created+1), scenarios[created%len(scenarios)]))
				created++
			}
		}
	}, 1500*time.Millisecond)
}

// createTask needs a name that is unique in the cluster, since the Task's script and repository share it.
func (s *suite) createTask(ctx context.Context, namespace, name string, sc scenario) error {
	s.locked(func() { s.scenarios[name] = sc })
	task := &v1alpha1.Task{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.TaskSpec{Prompt: newScript(name, steps).Prompt()},
	}
	if sc.verify {
		task.Spec.Verify.Command = verifyCommand(checkDuration)
	}
	if sc.repository {
		var files map[string]string
		if sc.failsFirst {
			files = s.require(name, "initial")
		}
		if err := s.forge.create(ctx, name, files); err != nil {
			return err
		}
		task.Spec.Git = &v1alpha1.Git{URL: gitserver.HTTPURL(s.forge.url, name), Branch: branch}
	}
	return s.Client.Create(ctx, task)
}

// require returns the files of a requirement, and allows the Task a round for it.
func (s *suite) require(task, id string) map[string]string {
	s.locked(func() { s.exemptions.requirements[task]++ })
	return requirement(id)
}

// sendFollowUps sends each Task its next follow-up if that is due, and returns how many were.
// One that follows a success comes with a reviewer's commit.
func (s *suite) sendFollowUps(ctx context.Context) (due int) {
	for _, task := range s.tasks.now() {
		var phases []v1alpha1.Phase
		s.locked(func() { phases = s.scenarios[task.Name].followUps })
		sent, succeeded := len(task.Spec.FollowUps), hasSucceeded(task)
		if sent == len(phases) || task.DeletionTimestamp != nil {
			continue
		}
		// A Task that is never seen running gets the follow-up when it has succeeded.
		if running := task.Status.Phase == v1alpha1.PhaseRunning; !succeeded && (!running || phases[sent] != v1alpha1.PhaseRunning) {
			continue
		}
		due++
		name := fmt.Sprint("follow-up-", sent+1)
		if succeeded && task.Spec.Git != nil {
			s.logRetry(s.forge.commitAsSomeoneElse(ctx, task.Name, map[string]string{"review-" + name: "A reviewer's change.\n"}))
		}
		s.timeline.Printf("sending %s to %s, which is %s", name, task.Name, task.Status.Phase)
		s.logRetry(patch(ctx, s.Client, task, func(task *v1alpha1.Task) { task.Spec.FollowUps = append(task.Spec.FollowUps, newFollowUp(name)) }))
	}
	return due
}

// repair does what a GitOps sync and the person on call would: it restores namespaces and
// profiles, and answers Tasks that ask for a person.
func (s *suite) repair(ctx context.Context) {
	for _, t := range teams {
		namespace := s.namespaceOf(t)
		if len(s.profiles.where(func(p *v1alpha1.AgentProfile) bool { return p.Namespace == namespace })) == 0 {
			s.logRetry(client.IgnoreAlreadyExists(s.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			}})))
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: gitSecretName}, StringData: map[string]string{"token": gitToken}}
			// The profile comes last, as it is what shows that the namespace is ready.
			err := client.IgnoreAlreadyExists(s.Client.Create(ctx, secret))
			if err == nil {
				err = client.IgnoreAlreadyExists(s.Client.Create(ctx, s.profile(t, namespace)))
			}
			s.logRetry(err)
		}
	}
	requests := map[v1alpha1.Phase]string{v1alpha1.PhaseFailed: v1alpha1.RetryAnnotation, v1alpha1.PhaseBlocked: v1alpha1.UnblockAnnotation}
	for _, task := range s.tasks.now() {
		// One token for each run: a request that is not acted on must leave its Task stuck.
		annotation, token := requests[task.Status.Phase], strconv.Itoa(int(task.Status.RunCount))
		if annotation != "" && task.Annotations[annotation] != token {
			s.timeline.Printf("setting %s on %s: %s", annotation, task.Name, task.Status.Message)
			s.logRetry(patch(ctx, s.Client, task, func(task *v1alpha1.Task) { metav1.SetMetaDataAnnotation(&task.ObjectMeta, annotation, token) }))
		}
	}
}

// logRetry notes the error of a write that the next round repeats.
func (s *suite) logRetry(err error) {
	if err != nil {
		s.timeline.Print("will try again: ", err)
	}
}

func patch[T client.Object](ctx context.Context, c client.Client, object T, edit func(T), opts ...client.MergeFromOption) error {
	edited := object.DeepCopyObject().(T)
	edit(edited)
	return c.Patch(ctx, edited, client.MergeFromWithOptions(object, opts...))
}

// repeatOutages fails every request for a while, again and again. An outage begins with runs in
// flight, and is drawn out to refuse enough requests to open a breaker.
func (s *suite) repeatOutages(ctx context.Context, seed uint64) {
	const enough = 4
	random := rand.New(rand.NewPCG(seed, 1))
	failures := []fakeprovider.Fault{fakeprovider.Overloaded, fakeprovider.Throttled, fakeprovider.InternalError, fakeprovider.Unavailable}
	for interval := 15; ; interval = 35 + random.IntN(20) {
		sleep(ctx, time.Duration(interval)*time.Second)
		failure, length := pick(random, failures), time.Duration(4+random.IntN(6))*time.Second
		if _, err := s.awaitVictim(ctx, fault{random: random}, during(working)); err != nil || ctx.Err() != nil {
			return
		}
		began := time.Now()
		s.fake.SetFaults(fakeprovider.Rule{Fault: failure})
		s.timeline.Print("outage: ", failure)
		sleep(ctx, length)
		_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, shortTimeout, true, func(context.Context) (bool, error) { // Too few runs may be left.
			return len(s.fake.Requests(fakeprovider.Filter{Since: began}).Faulted()) >= enough, nil
		})
		s.fake.SetFaults()
		s.timeline.Print("outage over")
	}
}
