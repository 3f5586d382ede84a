package cli

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// permission is something that a user must be allowed for some commands to work.
type permission struct {
	verb, group, resource, subresource string
	neededBy                           string
}

var permissions = []permission{
	{"get", "trysail.dev", "tasks", "", "task, run --follow"},
	{"list", "trysail.dev", "tasks", "", "status, cost, activity"},
	{"create", "trysail.dev", "tasks", "", "run"},
	{"patch", "trysail.dev", "tasks", "", "task unblock, retry, suspend and resume"},
	{"list", "trysail.dev", "agentprofiles", "", "status, cost"},
	{"list", "trysail.dev", "routehealths", "", "status, route test"},
	{"patch", "trysail.dev", "routehealths", "", "route test"},
	{"list", "trysail.dev", "virtualkeys", "", "cost --by key"},
	{"get", "", "pods", "", "task logs, run --follow"},
	{"get", "", "pods", "log", "task logs, run --follow"},
	{"create", "", "pods", "", "task transcript"},
	{"delete", "", "pods", "", "task transcript"},
}

func (d *doctor) checkPermissions(ctx context.Context) error {
	denied := 0
	for _, p := range permissions {
		review := &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: d.namespaceFor(d.scope), Verb: p.verb, Group: p.group, Resource: p.resource, Subresource: p.subresource,
			}},
		}
		if err := d.client.Create(ctx, review); err != nil {
			return err
		}
		if !review.Status.Allowed {
			denied++
			d.report(levelWarning, "", "you may not %s %s, for %s", p.verb, strings.TrimSuffix(p.resource+"/"+p.subresource, "/"), p.neededBy)
		}
	}
	if denied == 0 {
		d.report(levelOK, "", "you may use every command %s", d.describeScope(scope{allNamespaces: d.allNamespaces}))
	}
	return nil
}
