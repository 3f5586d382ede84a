package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"trysail.dev/trysail/test/gitserver"
)

// pushToBranch takes turns to push a commit that merges cleanly and passes, and one whose merge fails the verify command.
func (s *suite) pushToBranch(ctx context.Context, f fault, v victim) error {
	const id = "colleague"
	if hasOthersCommit(s.forge.branchUpdates()[v.task.Name]) {
		return errors.New("someone has pushed there already") // More could use up its rounds.
	}
	files := map[string]string{id: "A change from someone else.\n"}
	if f.variant%2 == 0 && v.task.Spec.Verify.Command != "" {
		files = s.require(v.task.Name, id)
	}
	return s.forge.commitAsSomeoneElse(ctx, v.task.Name, files)
}

func (s *suite) refusePushes(ctx context.Context, f fault) (string, error) {
	return s.disruptPushes(ctx, f, s.forge.FailPushes)
}

func (s *suite) holdPushes(ctx context.Context, f fault) (string, error) {
	return s.disruptPushes(ctx, f, s.forge.HoldPushes)
}

// disruptPushes turns a fault on in the repository of every Task, until some seconds after it has met a push.
func (s *suite) disruptPushes(ctx context.Context, f fault, turn func(context.Context, string, bool) error) (string, error) {
	began, disrupted := time.Now(), sets.New[string]()
	var hit []string
	err := within(ctx, injectTimeout, func() error {
		for _, task := range s.tasks.now() {
			if task.Spec.Git == nil {
				continue
			}
			disrupted.Insert(task.Name)
			accesses, err := s.forge.Accesses(ctx, task.Name)
			if err := errors.Join(err, turn(ctx, task.Name, true)); err != nil {
				return err
			}
			if slices.ContainsFunc(accesses, func(a gitserver.Access) bool { return a.Push && a.Password != "" && a.Time.After(began) }) {
				hit = append(hit, task.Name)
			}
		}
		if len(hit) == 0 {
			return errors.New("no Task pushes")
		}
		return nil
	})
	sleep(ctx, time.Duration(4+f.random.IntN(6))*time.Second)
	for repository := range disrupted {
		err = errors.Join(err, turn(ctx, repository, false))
	}
	return strings.Join(hit, ", "), err
}
