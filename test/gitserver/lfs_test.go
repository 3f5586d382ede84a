package gitserver_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"trysail.dev/trysail/test/gitserver"
)

func TestLFSIsStrict(t *testing.T) {
	const mediaType, content = "application/vnd.git-lfs+json", "large"
	g := NewWithT(t)
	server, err := gitserver.New(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	pointer := gitserver.Commit{Files: map[string]string{"a.bin": gitserver.LFSPointer(content)}}
	g.Expect(server.Create(t.Context(), gitserver.Repository{Name: "app", LFS: true, Username: "ci", Password: "secret", Commits: []gitserver.Commit{pointer}})).To(Succeed())
	g.Expect(server.Create(t.Context(), gitserver.Repository{Name: "plain"})).To(Succeed())

	send := func(method, url, body string, header map[string]string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
		request.SetBasicAuth("ci", "secret")
		request.Header.Set("Accept", mediaType)
		request.Header.Set("Content-Type", mediaType)
		for name, value := range header {
			request.Header.Set(name, value)
		}
		server.ServeHTTP(answer, request)
		return answer
	}
	batchURL := func(repository string) string { return gitserver.HTTPURL("", repository) + "/info/lfs/objects/batch" }
	object := fmt.Sprintf(`{"oid":"%x","size":%d}`, sha256.Sum256([]byte(content)), len(content))
	upload := `{"operation":"upload","objects":[` + object + `]}`

	for status, c := range map[int]struct {
		repository, body string
		header           map[string]string
	}{
		http.StatusNotFound:              {repository: "plain"},
		http.StatusUnauthorized:          {header: map[string]string{"Authorization": ""}},
		http.StatusNotAcceptable:         {header: map[string]string{"Accept": "*/*"}},
		http.StatusUnsupportedMediaType:  {header: map[string]string{"Content-Type": "application/json"}},
		http.StatusUnprocessableEntity:   {body: strings.Replace(upload, "upload", "delete", 1)},
		http.StatusRequestEntityTooLarge: {body: strings.Replace(upload, object, strings.Repeat(object+",", 100)+object, 1)},
	} {
		g.Expect(send("POST", batchURL(cmp.Or(c.repository, "app")), cmp.Or(c.body, upload), c.header).Code).To(Equal(status))
	}

	ask := func(body, field string) gjson.Result {
		return gjson.Get(send("POST", batchURL("app"), body, nil).Body.String(), "objects.0."+field)
	}
	g.Expect(ask(strings.Replace(upload, "upload", "download", 1), "error.code").Int()).To(BeEquivalentTo(http.StatusNotFound))
	action := ask(upload, "actions.upload")
	href, token := action.Get("href").Str, map[string]string{"Authorization": action.Get("header.Authorization").Str}
	g.Expect(send("PUT", href, content, nil).Code).To(Equal(http.StatusForbidden), "without the action's token")
	g.Expect(send("PUT", href, "other", token).Code).To(Equal(http.StatusUnprocessableEntity))
	g.Expect(server.LFSFile(t.Context(), "app", "main", "a.bin")).Error().To(HaveOccurred())
	g.Expect(send("PUT", href, content, token).Code).To(Equal(http.StatusOK))
	g.Expect(server.LFSFile(t.Context(), "app", "main", "a.bin")).To(Equal(content))
	g.Expect(ask(upload, "actions").Exists()).To(BeFalse(), "the server has it now")
}
