package fakeprovider

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// StepsFile is the file in the working directory to which the default command appends "step N".
	StepsFile = "steps.txt"
	// DefaultAnswer is the final text of a script that sets no Answer.
	DefaultAnswer = "All steps are done."
	// DefaultTitle is the title of the report of a script that sets no Title.
	DefaultTitle = "Run the steps"

	// reportTool is the tool that Claude Code offers with --json-schema.
	reportTool = "StructuredOutput"

	directivePrefix = "fakeprovider-script:"
	toolIDPrefix    = "toolu_step"
)

var (
	directivePattern = regexp.MustCompile(directivePrefix + `([\w-]+)`)
	toolIDPattern    = regexp.MustCompile(`^` + toolIDPrefix + `(\d+)_`)
)

// Script is a piece of work for the fake model. Steps 1 to Steps are Bash calls,
// and step Steps+1 is the final answer: a report if one is asked for, or else text.
//
// The fake keeps no state: the next step is the one after the last tool call in
// the conversation. So a resumed session goes on, even past a call that was
// interrupted, and a restarted one repeats steps.
type Script struct {
	// ID names the script in rules and in the log.
	ID string `json:"id"`
	// Steps is the number of tool calls.
	Steps int `json:"steps,omitempty"`
	// StepDuration is how long each step sleeps before its command.
	StepDuration time.Duration `json:"stepDuration,omitempty"`
	// Command replaces the command that appends to StepsFile. $STEP holds the step's number.
	Command string `json:"command,omitempty"`
	// Loop keeps the tool calls coming, whatever Steps says.
	Loop bool `json:"loop,omitempty"`
	// Thinking starts each answer with a signed thinking block.
	Thinking bool `json:"thinking,omitempty"`
	// Answer is the final text, or the summary of the report.
	Answer string `json:"answer,omitempty"`
	// Outcome and Title go with Answer in the report, if one is asked for. The defaults are Done and DefaultTitle.
	Outcome string `json:"outcome,omitempty"`
	Title   string `json:"title,omitempty"`
	// Prose gives Answer as text even if a report is asked for. Claude Code then asks once more.
	Prose bool `json:"prose,omitempty"`
}

// Prompt returns one line that makes the fake follow the script. It may stand
// anywhere in the first user message, set off by white space.
func (s Script) Prompt() string {
	return directivePrefix + base64.RawURLEncoding.EncodeToString(marshal(s))
}

// StepsFileContent returns what StepsFile holds once each step has run exactly once.
func (s Script) StepsFileContent() string {
	var content strings.Builder
	for step := 1; step <= s.Steps; step++ {
		fmt.Fprintf(&content, "step %d\n", step)
	}
	return content.String()
}

// bashInput is the input of Claude Code's Bash tool.
type bashInput struct {
	Command     string `json:"command"`
	Description string `json:"description"`
	TimeoutMS   int64  `json:"timeout"`
}

func (s Script) bashInput(step int) bashInput {
	command := fmt.Sprintf(`echo "step %d" >> %s`, step, StepsFile)
	if s.Command != "" {
		command = fmt.Sprintf("export STEP=%d; %s", step, s.Command)
	}
	if s.StepDuration > 0 {
		// In a subshell, because Claude Code may refuse a command that starts with a sleep.
		command = fmt.Sprintf("(sleep %.3f); %s", s.StepDuration.Seconds(), command)
	}
	return bashInput{
		Command:     command,
		Description: fmt.Sprintf("Run step %d", step),
		TimeoutMS:   (s.StepDuration + 10*time.Minute).Milliseconds(),
	}
}

func (s Script) blocks(step int, id string, asksForReport bool) []block {
	if step > s.Steps && !s.Loop {
		return s.finalBlocks(id, asksForReport)
	}
	return []block{
		textBlock(fmt.Sprintf("Starting step %d.", step), 1),
		toolBlock(fmt.Sprintf("%s%d_%s", toolIDPrefix, step, id), "Bash", s.bashInput(step)),
	}
}

func (s Script) finalBlocks(id string, asksForReport bool) []block {
	answer := cmp.Or(s.Answer, DefaultAnswer)
	blocks := []block{textBlock(answer, 1)}
	if asksForReport && !s.Prose {
		blocks = append(blocks, toolBlock("toolu_report_"+id, reportTool, map[string]string{
			"outcome": cmp.Or(s.Outcome, "Done"), "title": cmp.Or(s.Title, DefaultTitle), "summary": answer,
		}))
	}
	return blocks
}

// findScript returns the script in the first user message, or nil.
func findScript(messages gjson.Result) (*Script, error) {
	if !strings.Contains(messages.Raw, directivePrefix) {
		return nil, nil
	}
	match := directivePattern.FindStringSubmatch(messages.Get(`#(role=="user").content`).Raw)
	if match == nil {
		return nil, nil
	}
	script := new(Script)
	decoder := json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(match[1])))
	if err := decoder.Decode(script); err != nil {
		return nil, fmt.Errorf("the script directive is damaged: %w", err)
	}
	return script, nil
}

// nextStep reads the step from the ids of the tool calls made so far.
func (s Script) nextStep(messages gjson.Result) int {
	last := 0
	for _, id := range blockFields(messages, "tool_use", "id") {
		if match := toolIDPattern.FindStringSubmatch(id.Str); match != nil {
			step, _ := strconv.Atoi(match[1])
			last = max(last, step)
		}
	}
	if !s.Loop {
		last = min(last, s.Steps)
	}
	return last + 1
}

// blockFields returns one field of every content block of a type.
func blockFields(messages gjson.Result, blockType, field string) []gjson.Result {
	return messages.Get(fmt.Sprintf(`#.content.#(type==%q)#.%s|@flatten`, blockType, field)).Array()
}
