package main

import (
	"cmp"
	"context"
	_ "embed" // for the story's manifests
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/cluster"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
)

const (
	// demo names the namespace, the repository, and the upstream and fault at the fake provider.
	demo              = "demo"
	gitUser, gitToken = "demo", "made-up-token"

	steps        = 6
	stepDuration = 2 * time.Second

	changelog      = "CHANGELOG.md"
	changelogEntry = "- Fix a flaky test."
	complaint      = changelog + " has no entry for this change."

	pollInterval = 250 * time.Millisecond
	// patience bounds each act.
	patience = 3 * time.Minute
)

//go:embed story.yaml.tmpl
var manifests string

// chore is one Task of the story, and the name of its branch.
type chore struct {
	Name, Request string
	// HasCheck gives the Task a verify command, which its work fails at first.
	HasCheck bool
}

var chores = []chore{
	{Name: "add-metrics", Request: "Add request metrics to the API server."},
	{Name: "fix-flaky-test", Request: "Fix the flaky test in pkg/cache.", HasCheck: true},
	{Name: "update-docs", Request: "Bring the docs up to date."},
	{Name: "upgrade-logging", Request: "Upgrade the logging library."},
}

// Script is what the fake model makes of the chore.
func (c chore) Script() fakeprovider.Script {
	return fakeprovider.Script{ID: demo + "/" + c.Name, Steps: steps, StepDuration: stepDuration}
}

// mend is what the fake model does once the verify command's output has brought it this script.
var mend = fakeprovider.Script{ID: "mend", Steps: 1, Command: fmt.Sprintf("echo '%s' >> %s", changelogEntry, changelog)}

// Verify is the chore's verify command.
func (chore) Verify() string {
	return fmt.Sprintf("test -s %s || { echo '%s' %s; exit 1; }", changelog, complaint, mend.Prompt())
}

type story struct {
	*screen
	fake fakeprovider.Client
	git  gitserver.Client
}

func tell(ctx context.Context, kubeconfig, providerURL string) error {
	screen, err := newScreen(kubeconfig)
	if err != nil {
		return err
	}
	s := &story{screen: screen, fake: fakeprovider.Client{URL: providerURL}, git: gitserver.Client{URL: providerURL}}
	for _, act := range []func(context.Context) error{s.begin, s.fail, s.restore, s.sendBack, s.finish, s.check} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) begin(ctx context.Context) error {
	if err := s.git.Create(ctx, gitserver.Repository{Name: demo, Private: true, Username: gitUser, Password: gitToken}); err != nil {
		return err
	}
	// By step and not by the clock, so that it is halfway on a slow machine too.
	outage := fakeprovider.Rule{Name: demo, Upstream: demo, FromStep: steps/2 + 1, Fault: fakeprovider.Overloaded}
	if err := s.fake.AddFaults(ctx, outage); err != nil {
		return err
	}
	var rendered strings.Builder
	err := template.Must(template.New(demo).Parse(manifests)).Execute(&rendered, struct {
		Image, ProviderURL, GitURL, GitUser, GitToken string
		Tasks                                         []chore
	}{cluster.ClaudeCodeImage, s.fake.URL + "/" + demo, gitserver.HTTPURL(s.git.URL, demo), gitUser, gitToken, chores})
	if err != nil {
		return err
	}
	s.say("%d Tasks start. In each, Claude Code takes %d steps on a branch of its own.", len(chores), steps)
	_, err = s.kubectl(rendered.String(), "apply", "--server-side", "--filename=-")
	return err
}

func (s *story) fail(ctx context.Context) error {
	err := s.await(ctx, "the first failed request", func(view) (bool, error) {
		requests, err := s.requests(ctx)
		return len(requests.Faulted()) > 0, err
	})
	if err != nil {
		return err
	}
	s.say("Halfway through, the provider starts to answer 529 Overloaded.")
	return s.await(ctx, "a breaker to open", func(v view) (bool, error) {
		return s.isShown(v) && v.breakers() == string(v1alpha1.Open) && !v.hasRuns(), nil
	})
}

func (s *story) restore(ctx context.Context) error {
	s.say("The breaker is open: no pod runs, and no request is sent.")
	time.Sleep(5 * time.Second)
	s.say("The provider recovers. One Task will test the route, and the others follow.")
	return s.fake.RemoveFaults(ctx, demo)
}

func (s *story) sendBack(ctx context.Context) error {
	return s.await(ctx, "a failed check to reach the model", func(view) (bool, error) {
		requests, err := s.requests(ctx)
		i := slices.IndexFunc(requests, func(r fakeprovider.Request) bool { return slices.Contains(r.Scripts, mend.ID) })
		if i >= 0 {
			s.say("%s says it is done, but fails its check. The output goes back to the model:", path.Base(requests[i].Script))
			s.detail("%s", complaint)
		}
		return i >= 0, err
	})
}

func (s *story) finish(ctx context.Context) error {
	return s.await(ctx, "every Task to succeed", func(v view) (bool, error) {
		return s.isShown(v) && v.allSucceeded(), nil
	})
}

// await shows the changes until done. If the story cannot go on, the error has what the Tasks say.
func (s *story) await(ctx context.Context, what string, done func(view) (bool, error)) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(ctx context.Context) (bool, error) {
		v, err := s.refresh(ctx)
		if err != nil {
			return false, err
		}
		for _, task := range v.tasks {
			if phase := task.Status.Phase; phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseBlocked {
				return false, fmt.Errorf("the Task %s is %s", task.Name, phase)
			}
		}
		return done(v)
	})
	if err != nil {
		tasks, _ := s.kubectl("", "get", "tasks", "--output=wide") // The first error is the one to report.
		return fmt.Errorf("waiting for %s: %w\n%s", what, err, tasks)
	}
	return nil
}

func (s *story) requests(ctx context.Context) (fakeprovider.Log, error) {
	return s.fake.Requests(ctx, fakeprovider.Filter{Upstream: demo, Since: s.start})
}

// check asks the provider and the repository, and not Trysail, what was done.
func (s *story) check(ctx context.Context) error {
	requests, err := s.requests(ctx)
	if err != nil {
		return err
	}
	for _, c := range chores {
		turns := []fakeprovider.Script{c.Script()}
		if c.HasCheck {
			turns = append(turns, mend)
			if err := s.expectFile(ctx, c, changelog, changelogEntry+"\n"); err != nil {
				return err
			}
		}
		if err := cmp.Or(answeredOnce(requests, turns...), s.expectFile(ctx, c, fakeprovider.StepsFile, c.Script().StepsFileContent())); err != nil {
			return err
		}
	}
	s.say("Every Task succeeded, and no step was repeated.")
	s.detail("At the provider: %d requests refused, and each of the %d steps answered once.", len(requests.Faulted()), len(chores)*steps+mend.Steps)
	s.detail("In git: %d branches, each with the work of its %d steps, once and in order, and the mended %s.", len(chores), steps, changelog)
	return nil
}

func (s *story) expectFile(ctx context.Context, c chore, file, want string) error {
	pushed, err := s.git.File(ctx, demo, c.Name, file)
	if err != nil {
		return fmt.Errorf("reading %s on the branch %s: %w", file, c.Name, err)
	}
	if pushed != want {
		return fmt.Errorf("%s pushed %q as %s, not %q", c.Name, pushed, file, want)
	}
	return nil
}

// answeredOnce checks that each step and each final answer of a conversation's scripts was given once, in order.
func answeredOnce(requests fakeprovider.Log, turns ...fakeprovider.Script) error {
	var want []int
	before := 0
	for _, script := range turns {
		for step := range script.Steps + 1 {
			want = append(want, before+step+1)
		}
		before += script.Steps
	}
	if answered := requests.Steps()[turns[0].ID]; !slices.Equal(answered, want) {
		return fmt.Errorf("the provider answered %s with the steps %v, not %v", turns[0].ID, answered, want)
	}
	return nil
}
