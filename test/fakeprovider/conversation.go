package fakeprovider

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	directivePattern = regexp.MustCompile(directivePrefix + `([\w-]+)`)
	toolIDPattern    = regexp.MustCompile(`^` + toolIDPrefix + `(\d+)_`)
)

// findScripts returns the scripts in the text of the user's messages. What tools printed does not count.
func findScripts(messages gjson.Result) ([]Script, error) {
	if !strings.Contains(messages.Raw, directivePrefix) {
		return nil, nil
	}
	var scripts []Script
	for _, content := range messages.Get(`#(role=="user")#.content`).Array() {
		for _, text := range append(content.Get(`#(type=="text")#.text`).Array(), content) {
			for _, match := range directivePattern.FindAllStringSubmatch(text.Str, -1) {
				var script Script
				if err := json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(match[1]))).Decode(&script); err != nil {
					return nil, fmt.Errorf("the script directive is damaged: %w", err)
				}
				scripts = append(scripts, script)
			}
		}
	}
	return scripts, nil
}

// follow picks the step that comes next, and its script. A script that is named again adds no steps.
func (c *call) follow(scripts []Script) {
	last, succeeded := lastStep(c.messages)
	before := 0
	for i, script := range scripts {
		if slices.Contains(scripts[:i], script) {
			continue
		}
		own := last - before
		c.Retry = script.RetryFailed && !succeeded && own > 0 && (script.Loop || own <= script.Steps)
		if !c.Retry {
			own++
		}
		if script.Loop || own <= script.Steps {
			c.script, c.ownStep, c.Step = &script, own, before+own
			return
		}
		before += script.Steps
	}
	c.script, c.Step, c.Final = &scripts[len(scripts)-1], before+1, true
}

func (c *call) scriptedBlocks(id string) []block {
	if c.Final {
		return c.script.finalBlocks(id, c.asksForReport)
	}
	return c.script.stepBlocks(c.ownStep, c.Step, id)
}

// lastStep reads from the ids of the tool calls how far the conversation has come, and whether a call of that step succeeded.
func lastStep(messages gjson.Result) (last int, succeeded bool) {
	for _, id := range blockFields(messages, "tool_use", "id") {
		last = max(last, stepOf(id.Str))
	}
	return last, slices.ContainsFunc(blockFields(messages, "tool_result", "@this"), func(result gjson.Result) bool {
		return stepOf(result.Get("tool_use_id").Str) == last && !result.Get("is_error").Bool()
	})
}

// stepOf is 0 for a tool call that is no step.
func stepOf(toolID string) (step int) {
	if match := toolIDPattern.FindStringSubmatch(toolID); match != nil {
		step, _ = strconv.Atoi(match[1])
	}
	return step
}

// blockFields returns one field of every content block of a type.
func blockFields(messages gjson.Result, blockType, field string) []gjson.Result {
	return messages.Get(fmt.Sprintf(`#.content.#(type==%q)#.%s|@flatten`, blockType, field)).Array()
}
