//go:build !linux

package runner

// Outside Linux, a program's group is all that ends with it.

func adoptOrphans() {}

func children() []int { return nil }

func endChildren([]int) {}
