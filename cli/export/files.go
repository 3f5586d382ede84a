package export

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// withheld are the names that make git or Claude Code run something, in any directory.
// All of .claude is among them, because agents, skills and commands can declare hooks too.
var withheld = []Omission{
	{".git", "git's own files"},
	{".claude", "Claude Code's settings and hooks"},
	{".mcp.json", "Claude Code's MCP servers"},
}

// withheldFromBare are those of a directory that git, started there, would take for a bare repository.
var withheldFromBare = []Omission{{"config", "git's own files"}, {"commondir", "git's own files"}, {"hooks", "git's own files"}}

// unpacker fills a new directory from an archive.
type unpacker struct {
	root *os.Root
	// links are made last, so that nothing is written through one.
	links     []*tar.Header
	omissions []Omission
}

func unpack(files io.Reader, dir string) ([]Omission, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	u, archive := &unpacker{root: root}, tar.NewReader(files)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if err := u.add(header, archive); err != nil {
			return nil, err
		}
	}
	for _, link := range u.links {
		if err := u.skipIfTaken(link.Name, root.Symlink(link.Linkname, link.Name)); err != nil {
			return nil, err
		}
	}
	err = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, walkErr error) error {
		name, err := filepath.Rel(dir, name)
		if err := cmp.Or(walkErr, err); err != nil {
			return err
		}
		return u.removeUnsafe(filepath.ToSlash(name), entry)
	})
	return u.omissions, err
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	if !filepath.IsLocal(header.Name) || !slices.Contains([]byte{tar.TypeReg, tar.TypeSymlink, tar.TypeDir}, header.Typeflag) {
		return fmt.Errorf("the reader sent %q, which is no file of a checkout", header.Name)
	}
	if err := u.root.MkdirAll(path.Dir(header.Name), 0o777); err != nil {
		return u.skipIfTaken(header.Name, err)
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return u.skipIfTaken(header.Name, u.root.MkdirAll(header.Name, 0o777))
	case tar.TypeSymlink:
		u.links = append(u.links, header)
		return nil
	}
	mode := fs.FileMode(0o666)
	if header.Mode&0o100 != 0 {
		mode = 0o777
	}
	file, err := u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return u.skipIfTaken(header.Name, err)
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// skipIfTaken allows for a file system that ignores case.
func (u *unpacker) skipIfTaken(name string, err error) error {
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	u.omissions = append(u.omissions, Omission{name, "its name is another file's here"})
	return nil
}

// removeUnsafe looks each withheld name up, so that the file system itself says which spellings mean the same.
func (u *unpacker) removeUnsafe(name string, entry fs.DirEntry) error {
	if entry.Type() == fs.ModeSymlink && !u.staysInside(name) {
		return u.remove(Omission{name, "a link that leads out of the checkout"})
	}
	if !entry.IsDir() {
		return nil
	}
	has := func(child string) bool {
		_, err := u.root.Lstat(path.Join(name, child))
		return !errors.Is(err, fs.ErrNotExist)
	}
	unsafe := withheld
	if name != "." && has("HEAD") && (has("objects") || has("commondir")) {
		unsafe = slices.Concat(withheld, withheldFromBare)
	}
	for _, omission := range unsafe {
		if has(omission.Path) {
			if err := u.remove(Omission{path.Join(name, omission.Path), omission.Reason}); err != nil {
				return err
			}
		}
	}
	return nil
}

// staysInside also checks a link that leads nowhere yet, as the directory that it lacks may be made later.
func (u *unpacker) staysInside(link string) bool {
	target, err := u.root.Readlink(link)
	if err != nil || !filepath.IsLocal(filepath.Join(filepath.Dir(link), target)) {
		return false
	}
	_, err = u.root.Stat(link)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

func (u *unpacker) remove(omission Omission) error {
	u.omissions = append(u.omissions, omission)
	return u.root.RemoveAll(omission.Path)
}
