package main

import (
	"fmt"
	"path"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/fakeprovider"
)

const (
	steps         = 5
	stepDuration  = 2 * time.Second
	checkDuration = 3 * time.Second

	// workDir gets a file for each step of each script.
	workDir = "work"
	// requirementsDir has a file for each script that the verify command demands. The file holds the script's prompt.
	requirementsDir = "requirements"
	// verifyOutput is what the verify command leaves in a new file and adds to readme.
	verifyOutput = "left-by-verify"
	readme       = "README.md"
)

// verifyCommand fails with the prompt of each requirement that is not met, so that the model meets it in a round.
func verifyCommand(length time.Duration) string {
	return fmt.Sprintf(`echo %[1]s | tee %[1]s.txt >> %[2]s
sleep %[3]g
status=0
for requirement in %[4]s/*; do
  if [ -f "$requirement" ] && [ ! -s "%[5]s/${requirement##*/}.1" ]; then cat "$requirement"; status=1; fi
done
exit $status`, verifyOutput, readme, length.Seconds(), requirementsDir, workDir)
}

// newScript has steps that can be repeated, since a run may end between a step and the record of it.
func newScript(id string, steps int) fakeprovider.Script {
	return fakeprovider.Script{
		ID: id, Steps: steps, StepDuration: stepDuration, RetryFailed: true, Answer: answerOf(id),
		Command: fmt.Sprintf("mkdir -p %[1]s && echo done > %[1]s/%[2]s.$STEP", workDir, id),
	}
}

func answerOf(script string) string { return "Finished " + script + "." }

func stepFile(script string, step int) string { return fmt.Sprintf("%s/%s.%d", workDir, script, step) }

// newFollowUp has its script's ID for a name.
func newFollowUp(name string) v1alpha1.FollowUp {
	return v1alpha1.FollowUp{Name: name, Prompt: newScript(name, 1).Prompt()}
}

// requirement gives the files that fail the verify command until the model has run one more script.
func requirement(id string) map[string]string {
	return map[string]string{path.Join(requirementsDir, id): newScript(id, 1).Prompt() + "\n"}
}

// scenario is what happens to a Task, faults apart.
type scenario struct {
	repository, verify, failsFirst bool
	// followUps says in which phase of the Task each is sent.
	followUps []v1alpha1.Phase
}

// Tasks take the scenarios in turn. Their number shares no factor with that of the teams, so each team meets all.
var scenarios = []scenario{
	{repository: true, verify: true, followUps: []v1alpha1.Phase{v1alpha1.PhaseSucceeded}},
	{repository: true, verify: true, failsFirst: true},
	{repository: true, followUps: []v1alpha1.Phase{v1alpha1.PhaseRunning}},
	{repository: true, verify: true},
	{followUps: []v1alpha1.Phase{v1alpha1.PhaseRunning, v1alpha1.PhaseRunning}},
	{repository: true, verify: true, failsFirst: true, followUps: []v1alpha1.Phase{v1alpha1.PhaseRunning, v1alpha1.PhaseSucceeded}},
	{repository: true, verify: true},
}
