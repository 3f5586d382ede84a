package reader

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// writeFiles archives the files as they are on disk, so that those under LFS or git-crypt come with their content.
func (r *repository) writeFiles(ctx context.Context, out io.Writer) error {
	archive := tar.NewWriter(out)
	if err := r.archive(ctx, archive, ""); err != nil {
		return err
	}
	return archive.Close()
}

func (r *repository) archive(ctx context.Context, archive *tar.Writer, prefix string) error {
	paths, err := r.paths(ctx)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, name := range paths {
		if isDirectory(root, path.Dir(name)) {
			if err := archiveFile(archive, root, name, prefix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return r.eachNested(ctx, paths, func(dir string, nested *repository) error { return nested.archive(ctx, archive, prefix+dir+"/") })
}

// isDirectory is false for a tracked directory that has since been deleted, or replaced by a file or a link.
func isDirectory(root *os.Root, dir string) bool {
	if dir == path.Dir(dir) {
		return true
	}
	info, err := root.Lstat(dir)
	return isDirectory(root, path.Dir(dir)) && (errors.Is(err, fs.ErrPermission) || err == nil && info.IsDir())
}

// archiveFile passes over pipes and devices, as git does.
func archiveFile(archive *tar.Writer, root *os.Root, name, prefix string) error {
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: prefix + name, Linkname: target})
	case info.IsDir():
		// Git would take a submodule that has no directory for one that was deleted.
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: prefix + name})
	case !info.Mode().IsRegular():
		return nil
	}
	file, info, err := openRegular(root, name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := archive.WriteHeader(&tar.Header{Name: prefix + name, Size: info.Size(), Mode: int64(info.Mode().Perm())}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, info.Size())
	if errors.Is(err, io.EOF) {
		return errors.New(prefix + name + " changed while it was read; try again")
	}
	return err
}
