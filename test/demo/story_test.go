package main

import (
	"testing"

	"trysail.dev/trysail/test/fakeprovider"
)

func TestAnsweredOnce(t *testing.T) {
	script := fakeprovider.Script{ID: "a", Steps: 2}
	for name, c := range map[string]struct {
		answered []int
		ok       bool
	}{
		"each step once":        {[]int{1, 2, 3, 3, 4}, true},
		"a step answered twice": {[]int{1, 1, 2, 3, 3, 4}, false},
		"no final answer":       {[]int{1, 2, 3, 3}, false},
		"nothing mended":        {[]int{1, 2, 3}, false},
	} {
		requests := fakeprovider.Log{{Script: script.ID, Step: 2, Fault: fakeprovider.Overloaded}}
		for _, step := range c.answered {
			requests = append(requests, fakeprovider.Request{Script: script.ID, Step: step, Delivered: true})
		}
		if err := answeredOnce(requests, script, mend); (err == nil) != c.ok {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}
