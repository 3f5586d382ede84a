package handoff

// ReaderPort is where a reader pod serves its Task's volume, on loopback only.
const ReaderPort = 7118

// What a reader serves over HTTP.
const (
	// TranscriptPath, followed by a session's id, is that session's main transcript.
	TranscriptPath = "/transcript/"
	// DiffPath is a patch from what the Task started with to what is in its checkout now.
	DiffPath = "/diff"
	// FilesPath is a tar archive of the checkout, without what git ignores.
	FilesPath = "/files"
	// HistoryPath is a History as one line of JSON, and then a git pack of its commits.
	HistoryPath = "/history"
)

// ErrorTrailer says why a reader's response is not whole.
const ErrorTrailer = "Trysail-Error"

// History is the state of a checkout's repository. All of it is the model's to change.
type History struct {
	// ObjectFormat is sha1 or sha256.
	ObjectFormat string `json:"objectFormat"`
	// Branch is the full name of the current branch, unless the head is detached.
	Branch string `json:"branch,omitempty"`
	// Head is empty before the first commit.
	Head string `json:"head,omitempty"`
	// Refs maps the local branches and the latest stash to their commits.
	Refs map[string]string `json:"refs,omitempty"`
	// Shallow lists the commits whose parents a shallow clone lacks.
	Shallow []string `json:"shallow,omitempty"`
}
