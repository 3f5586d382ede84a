package export

import (
	"bufio"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
)

// maxProjectName is where Claude Code cuts the name of a project's directory.
const maxProjectName = 200

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// conversationTypes are the records that make up the conversation. The others restore state that the Task could have
// forged: a permission mode, an agent, a worktree, files to rewind.
var conversationTypes = []string{"user", "assistant", "system", "attachment"}

// AddSession adds a transcript to Claude Code's directory of projects, as a session held in dir, and returns its id.
// The id is new, so that no export replaces another.
func AddSession(transcript iter.Seq2[[]byte, error], projects, dir string) (id string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	name := notAlphanumeric.ReplaceAllString(dir, "-")
	project := filepath.Join(projects, name[:min(len(name), maxProjectName)])
	if err := os.MkdirAll(project, 0o700); err != nil {
		return "", err
	}
	id = uuid.NewString()
	file, err := os.OpenFile(filepath.Join(project, id+".jsonl"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	// Claude Code's list of sessions leaves out those whose entrypoint is a script's.
	local := map[string]string{"sessionId": id, "cwd": dir, "entrypoint": "cli"}
	if err := errors.Join(copyConversation(bufio.NewWriter(file), transcript, local), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return id, nil
}

func copyConversation(out *bufio.Writer, transcript iter.Seq2[[]byte, error], local map[string]string) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for line, err := range transcript {
		if err != nil {
			return err
		}
		// Decoding first leaves one value for a key that a forged line repeats.
		var fields map[string]json.RawMessage
		if json.Unmarshal(line, &fields) != nil || !slices.Contains(conversationTypes, gjson.ParseBytes(fields["type"]).Str) {
			continue
		}
		delete(fields, "permissionMode")
		for key, value := range local {
			fields[key], _ = json.Marshal(value) // A string always encodes.
		}
		if err := encoder.Encode(fields); err != nil {
			return err
		}
	}
	return out.Flush()
}
