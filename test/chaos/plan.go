package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	fullForm = 200
	// meanInterval is the mean time between faults, and minDuration the least time that they are spread over.
	meanInterval = 1100 * time.Millisecond
	minDuration  = 20 * time.Second
)

// A queue takes its faults one at a time. Those of different queues overlap.
type queue int

const (
	managerQueue queue = iota
	hostQueue
	agentQueue
	memoryQueue
	volumeQueue
	namespaceQueue
	podQueue
	checkQueue
	pushQueue
	taskQueue
	objectQueue
	branchQueue
	forgeQueue
	queues
)

// The faults of these queues prefer each activity in turn.
var rotatingQueues = []queue{managerQueue, hostQueue, volumeQueue, taskQueue, branchQueue}

// An injector returns only once its fault has landed and been undone, and says what it hit.
type injector func(*suite, context.Context, fault) (string, error)

type kind struct {
	name  string
	queue queue
	// share is how many of the full form's faults are of this kind.
	share  int
	inject injector
}

var kinds = []kind{
	{"kill the manager between two writes", managerQueue, 16, retried((*suite).killBetweenWrites)},
	{"kill the leader", managerQueue, 2, retried((*suite).killLeader)},
	{"restart the API server", hostQueue, 2, (*suite).restartAPIServer},
	{"drain a node", hostQueue, 2, (*suite).drain},
	{"power off a node", hostQueue, 3, (*suite).powerOff},
	{"partition a node", hostQueue, 2, (*suite).partition},
	{"kill the agent", agentQueue, 16, onRun((*suite).killAgent)},
	{"OOM-kill a run", memoryQueue, 4, onReservedRun((*suite).exhaustMemory, during(working))},
	{"fill a volume", volumeQueue, 4, onRun((*suite).fillVolume, inTeam(limitedTeam))},
	{"delete a namespace", namespaceQueue, 3, onReservedRun((*suite).deleteNamespace, inTeam(transientTeam))},
	{"force-delete a pod in a step", podQueue, 8, onReservedRun((*suite).forceDeletePod, during(working))},
	{"force-delete a pod in a check", checkQueue, 6, onReservedRun((*suite).forceDeletePod, during(checking))},
	{"force-delete a pod in a push", pushQueue, 5, onReservedRun((*suite).forceDeletePod, during(pushing))},
	{"delete a Task", taskQueue, 6, onReservedRun((*suite).deleteTask)},
	{"delete a profile", objectQueue, 18, onRun((*suite).deleteProfile)},
	{"delete a Device", objectQueue, 28, onRun((*suite).deleteDevice)},
	{"delete a RouteHealth", objectQueue, 32, onRun((*suite).deleteRouteHealth)},
	{"edit a profile", objectQueue, 28, onRun((*suite).editProfile)},
	{"push to a Task's branch", branchQueue, 9, onRun((*suite).pushToBranch, hasBranch)},
	{"refuse pushes", forgeQueue, 3, (*suite).refusePushes},
	{"hold pushes", forgeQueue, 3, (*suite).holdPushes},
}

// fault is one injection.
type fault struct {
	*kind
	// notBefore counts from the start of the test.
	notBefore time.Duration
	// variant differs by one between the faults of a kind, so that they take its forms in turn.
	variant int
	// prefers is the activity that the fault waits a while for, if any.
	prefers activity
	random  *rand.Rand
	// began is set when the fault's turn has come.
	began time.Time
}

// newPlan gives at least count faults, and each kind at least once, in the order of their times.
func newPlan(count int, seed uint64) []fault {
	random := rand.New(rand.NewPCG(seed, 0))
	length := max(time.Duration(count)*meanInterval, minDuration)
	extra, fullExtra := max(count-len(kinds), 0), fullForm-len(kinds)

	var plan []fault
	for i := range kinds {
		k := &kinds[i]
		times := 1 + ((k.share-1)*extra+fullExtra-1)/fullExtra
		firstVariant := random.IntN(fullForm)
		// One in each equal part of the test, so that every kind meets every other.
		for n := range times {
			plan = append(plan, fault{
				kind:      k,
				notBefore: time.Duration((float64(n) + random.Float64()) / float64(times) * float64(length) * k.queue.spread()),
				variant:   firstVariant + n,
				random:    rand.New(rand.NewPCG(seed, random.Uint64())),
			})
		}
	}
	slices.SortStableFunc(plan, func(a, b fault) int { return cmp.Compare(a.notBefore, b.notBefore) })
	var turns [queues]int
	for i, f := range plan {
		if slices.Contains(rotatingQueues, f.queue) {
			plan[i].prefers = activities[turns[f.queue]%len(activities)]
			turns[f.queue]++
		}
	}
	return plan
}

// spread is the part of the test in which a queue's faults fall due. Those of hosts are slow, and fill it by queueing.
func (q queue) spread() float64 {
	if q == hostQueue {
		return 0.2
	}
	return 1
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
