package gitserver

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/crypto/ssh"
)

const (
	lfsMediaType = "application/vnd.git-lfs+json"
	// maxLFSBatch is GitHub's limit.
	maxLFSBatch = 100
)

var (
	lfsPath                = regexp.MustCompile(`^` + PathPrefix + `(.+)\.git/info/lfs/objects/(batch|[0-9a-f]{64})$`)
	lfsAuthenticateCommand = regexp.MustCompile(`^git-lfs-authenticate '?/?(.+)\.git'? (download|upload)$`)
	lfsPointer             = regexp.MustCompile(`^version https://git-lfs.github.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n$`)
	lfsOID                 = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

type lfsBatch struct {
	Operation string      `json:"operation,omitempty"`
	Transfers []string    `json:"transfers,omitempty"`
	Objects   []lfsObject `json:"objects"`
}

type lfsObject struct {
	OID     string               `json:"oid"`
	Size    int64                `json:"size"`
	Actions map[string]lfsAction `json:"actions,omitempty"`
	Error   *lfsError            `json:"error,omitempty"`
}

type lfsAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

type lfsError struct {
	Code    int    `json:"code,omitempty"`
	Message string `json:"message"`
}

// grant is what a token allows: one operation, on one object or on the batch API.
type grant struct{ repository, operation, resource string }

// LFSPointer returns the file that git holds in place of content.
func LFSPointer(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oidOf([]byte(content)), len(content))
}

// LFSFile returns the text that the LFS pointer at ref stands for.
func (s *Server) LFSFile(ctx context.Context, repository, ref, path string) (string, error) {
	pointer, err := s.File(ctx, repository, ref, path)
	if err != nil {
		return "", err
	}
	match := lfsPointer.FindStringSubmatch(pointer)
	if match == nil {
		return "", fmt.Errorf("%s is not an LFS pointer", path)
	}
	content, err := os.ReadFile(s.lfsObjectPath(repository, match[1]))
	return string(content), err
}

func oidOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (s *Server) lfsObjectPath(repository, oid string) string {
	return filepath.Join(s.dir(repository), "lfs-"+oid)
}

func (s *Server) storeLFS(repository string, content []byte) error {
	if err := checkName(repository); err != nil {
		return err
	}
	return os.WriteFile(s.lfsObjectPath(repository, oidOf(content)), content, 0o600)
}

func (s *Server) issue(g grant, href string) lfsAction {
	token := "Bearer " + rand.Text()
	s.grants.Store(token, g)
	return lfsAction{Href: href, Header: map[string]string{"Authorization": token}}
}

func (s *Server) isGranted(r *http.Request, wanted grant) bool {
	granted, _ := s.grants.Load(r.Header.Get("Authorization"))
	return granted == wanted
}

func (s *Server) authenticateLFS(out io.Writer, repository, operation string, key ssh.PublicKey) error {
	if status := s.admit(Access{Repository: repository, SSH: true, LFS: true, Push: operation == "upload"}, key); status != http.StatusOK {
		return fmt.Errorf("%s: %s", repository, http.StatusText(status))
	}
	s.mu.Lock()
	baseURL := s.repositories[repository].lfsBaseURL
	s.mu.Unlock()
	return json.NewEncoder(out).Encode(s.issue(grant{repository, operation, "batch"}, HTTPURL(baseURL, repository)+"/info/lfs"))
}

func (s *Server) serveLFS(w http.ResponseWriter, r *http.Request, repository, resource string) {
	switch {
	case resource == "batch" && r.Method == http.MethodPost:
		s.serveBatch(w, r, repository)
	case r.Method == http.MethodGet && s.isGranted(r, grant{repository, "download", resource}):
		http.ServeFile(w, r, s.lfsObjectPath(repository, resource))
	case r.Method == http.MethodPut && s.isGranted(r, grant{repository, "upload", resource}):
		if content, err := io.ReadAll(r.Body); err != nil || oidOf(content) != resource {
			refuseLFS(w, http.StatusUnprocessableEntity)
		} else if s.storeLFS(repository, content) != nil {
			refuseLFS(w, http.StatusInternalServerError)
		}
	default:
		refuseLFS(w, http.StatusForbidden)
	}
}

func (s *Server) serveBatch(w http.ResponseWriter, r *http.Request, repository string) {
	batch, status := readBatch(r)
	if status == http.StatusOK && !s.isGranted(r, grant{repository, batch.Operation, "batch"}) {
		access := Access{Repository: repository, LFS: true, Push: batch.Operation == "upload"}
		access.Username, access.Password, _ = r.BasicAuth()
		status = s.admit(access, nil)
	}
	if status != http.StatusOK {
		refuseLFS(w, status)
		return
	}
	baseURL := "http://" + r.Host
	if r.TLS != nil {
		baseURL = "https://" + r.Host
	}
	var answer lfsBatch
	for _, object := range batch.Objects {
		stored, err := os.Stat(s.lfsObjectPath(repository, object.OID))
		switch isStored := err == nil; {
		case !lfsOID.MatchString(object.OID) || object.Size < 0 || isStored && stored.Size() != object.Size:
			object.Error = &lfsError{http.StatusUnprocessableEntity, "Invalid object"}
		case batch.Operation == "download" && !isStored:
			object.Error = &lfsError{http.StatusNotFound, "Object does not exist on the server"}
		case batch.Operation == "download" || !isStored:
			href := HTTPURL(baseURL, repository) + "/info/lfs/objects/" + object.OID
			object.Actions = map[string]lfsAction{batch.Operation: s.issue(grant{repository, batch.Operation, object.OID}, href)}
		}
		answer.Objects = append(answer.Objects, object)
	}
	answerLFS(w, http.StatusOK, answer)
}

func readBatch(r *http.Request) (batch lfsBatch, status int) {
	isLFS := func(header string) bool {
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get(header))
		return mediaType == lfsMediaType
	}
	switch err := json.NewDecoder(r.Body).Decode(&batch); {
	case !isLFS("Accept"):
		return batch, http.StatusNotAcceptable
	case !isLFS("Content-Type"):
		return batch, http.StatusUnsupportedMediaType
	case err != nil, batch.Operation != "download" && batch.Operation != "upload", len(batch.Objects) == 0,
		batch.Transfers != nil && !slices.Contains(batch.Transfers, "basic"):
		return batch, http.StatusUnprocessableEntity
	case len(batch.Objects) > maxLFSBatch:
		return batch, http.StatusRequestEntityTooLarge
	}
	return batch, http.StatusOK
}

func refuseLFS(w http.ResponseWriter, status int) {
	if status == http.StatusUnauthorized {
		w.Header().Set("LFS-Authenticate", `Basic realm="Git LFS"`)
	}
	answerLFS(w, status, lfsError{Message: http.StatusText(status)})
}

func answerLFS[T lfsBatch | lfsError](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", lfsMediaType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}
