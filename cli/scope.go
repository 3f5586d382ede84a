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

// in is the namespace to list, or "" for all.
func (c *cluster) in(s scope) string {
	if s.allNamespaces {
		return ""
	}
	return c.namespace
}

// where names the scope, to end a sentence.
func (c *cluster) where(s scope) string {
	place := "in namespace " + c.namespace
	if s.allNamespaces {
		place = "in all namespaces"
	}
	if s.selector != "" {
		place += " with labels " + s.selector
	}
	return place
}

// qualified is an object's name, with its namespace when several are shown.
func (s scope) qualified(namespace, name string) string {
	if s.allNamespaces {
		return namespace + "/" + name
	}
	return name
}

func (s scope) withoutSelector() scope { return scope{allNamespaces: s.allNamespaces} }
