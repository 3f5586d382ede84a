package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const answerInterval = 200 * time.Millisecond

// request is a patch that the manager answers in the object's status.
type request[T client.Object] struct {
	patch string
	// answered reports whether the status shows that the manager has seen the patch.
	answered func(T) bool
	// outcome says what the manager made of it.
	outcome func(T) []span
}

// annotationRequest sets an annotation to a fresh token, which status echoes.
func annotationRequest[T client.Object](annotation string, echo func(T) string, outcome func(T) []span) request[T] {
	token := time.Now().UTC().Format(time.RFC3339Nano)
	return request[T]{
		patch: fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, annotation, token),
		// Comparing with the annotation, not the token, also accepts the answer to somebody's later request.
		answered: func(o T) bool { return echo(o) == o.GetAnnotations()[annotation] },
		outcome:  outcome,
	}
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 10*time.Second, "how long to wait for the manager's answer; 0 does not wait")
}

// send patches every object, then reports each one's answer. One object's error does not hold up the others.
func (r request[T]) send(ctx context.Context, c *cluster, s scope, objects []T, timeout time.Duration) error {
	var sent []T
	var errs []error
	for _, o := range objects {
		err := c.client.Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(r.patch)))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		sent = append(sent, o)
	}
	out, deadline, unanswered := newScreen(c.Out), time.Now().Add(timeout), 0
	for _, o := range sent {
		name := toneStrong.of(s.qualified(o.GetNamespace(), o.GetName()) + ":")
		answered, err := r.await(ctx, c, o, deadline)
		switch {
		case err != nil:
			errs = append(errs, err)
		case answered:
			out.line(0, append([]span{name}, r.outcome(o)...)...)
		default:
			unanswered++
			out.line(0, name, toneNormal.of("requested"))
		}
		errs = append(errs, out.flush())
	}
	if err := errors.Join(errs...); err != nil || unanswered == 0 || timeout == 0 {
		return err
	}
	c.note(toneWarn.f("The manager did not answer within %s. The request stands, and takes effect once it does.", timeout))
	c.suggest(c.trysail(c.namespace, "doctor"))
	return &codedError{code: exitNoAnswer}
}

// await reads the object until it is answered, and at least once.
func (r request[T]) await(ctx context.Context, c *cluster, o T, deadline time.Time) (answered bool, err error) {
	err = wait.PollUntilContextCancel(ctx, answerInterval, true, func(ctx context.Context) (bool, error) {
		if err := c.get(ctx, o.GetNamespace(), o.GetName(), o); err != nil {
			return false, err
		}
		answered = r.answered(o)
		return answered || time.Now().After(deadline), nil
	})
	return answered, err
}
