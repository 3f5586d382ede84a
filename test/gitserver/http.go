package gitserver

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"regexp"
	"strings"
)

var smartPath = regexp.MustCompile(`^` + PathPrefix + `(.+)\.git/(info/refs|git-upload-pack|git-receive-pack)$`)

// ServeHTTP serves git's smart protocol, LFS and the control API, all under PathPrefix.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if match := lfsPath.FindStringSubmatch(r.URL.Path); match != nil {
		s.serveLFS(w, r, match[1], match[2])
		return
	}
	match := smartPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		s.control.ServeHTTP(w, r)
		return
	}
	access := Access{
		Repository: match[1],
		Push:       match[2] == "git-receive-pack" || r.URL.Query().Get("service") == "git-receive-pack",
	}
	access.Username, access.Password, _ = r.BasicAuth()
	if status := s.admit(access, nil); status != http.StatusOK {
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		}
		http.Error(w, http.StatusText(status), status)
		return
	}
	// Git sends a large push in chunks, which CGI cannot take.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r = r.Clone(r.Context())
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := cgi.Handler{
		Path: s.gitPath,
		Args: []string{"http-backend"},
		Root: strings.TrimSuffix(PathPrefix, "/"),
		Env:  append(gitEnv(), "GIT_PROJECT_ROOT="+s.root, "GIT_HTTP_EXPORT_ALL=1"),
	}
	backend.ServeHTTP(w, r)
}
