package cli

import (
	"github.com/spf13/cobra"
)

// scope is the part of the cluster that -A and -l select.
type scope struct {
	allNamespaces bool
	selector      string
}

func (s *scope) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "label selector, such as team=web")
}

// namespaceFor is the namespace to list, or "" for all.
func (c *cluster) namespaceFor(s scope) string {
	if s.allNamespaces {
		return ""
	}
	return c.namespace
}

// describeScope is a phrase such as "in namespace web".
func (c *cluster) describeScope(s scope) string {
	place := "in namespace " + c.namespace
	if s.allNamespaces {
		place = "in all namespaces"
	}
	if s.selector != "" {
		place += " with labels " + s.selector
	}
	return place
}

// displayName is an object's name, with its namespace when several are shown.
func (s scope) displayName(namespace, name string) string {
	if s.allNamespaces {
		return namespace + "/" + name
	}
	return name
}

func (s scope) withoutSelector() scope { return scope{allNamespaces: s.allNamespaces} }
