package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	defaultFileMode   = 0o644
	defaultFolderMode = 0o755
	// ownerAccess is what this program needs in a folder to fill, move or remove it.
	ownerAccess = 0o700
)

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyData is io.Copy with a larger buffer that is used again.
func copyData(to io.Writer, from io.Reader) error {
	buffer := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, from, buffer[:]) // A file's own ReadFrom would take a new, small one.
	return err
}

// tree writes entries whose names come from an archive or a store. None can land outside its folder: a name with
// ".." is refused, a leading slash is dropped, and os.Root follows no link that leads out. A link itself may point
// anywhere. Its methods may be called concurrently.
type tree struct {
	root *os.Root

	mutex sync.Mutex
	// folders holds the modes, which are set last, as one may forbid writing.
	folders map[string]fs.FileMode
}

// writeTree makes a folder and has fill write into it.
func writeTree(folder string, fill func(*tree) error) error {
	if err := os.Mkdir(folder, ownerAccess); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, folders: map[string]fs.FileMode{}}
	if err := fill(t); err != nil {
		return err
	}
	top, isSet := t.folders["."]
	if !isSet {
		top = defaultFolderMode
	}
	delete(t.folders, ".")
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(t.folders))) {
		if err := root.Chmod(name, t.folders[name]); err != nil {
			return err
		}
	}
	return os.Chmod(folder, top)
}

func localName(name string) (string, error) {
	local := path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(local) {
		return "", fmt.Errorf("the name %q leads out of the artifact", name)
	}
	return local, nil
}

func (t *tree) folder(name string, mode fs.FileMode) error {
	name, err := localName(name)
	if err != nil {
		return err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	err = t.makeFolders(name)
	t.folders[name] = mode.Perm()
	return err
}

// makeFolders makes a folder and those above it. The mutex is held.
func (t *tree) makeFolders(name string) error {
	if _, made := t.folders[name]; made || name == "." {
		return nil
	}
	if err := t.makeFolders(path.Dir(name)); err != nil {
		return err
	}
	err := t.root.Mkdir(name, ownerAccess)
	if errors.Is(err, fs.ErrExist) {
		// A link to a folder of the tree will do, and has no mode of its own to set.
		if info, statErr := t.root.Stat(name); statErr != nil {
			return statErr
		} else if info.IsDir() {
			return nil
		}
	}
	if err == nil {
		t.folders[name] = defaultFolderMode
	}
	return err
}

// create calls add with the entry's name, in a folder that exists. A later entry replaces an earlier one, as in tar.
func (t *tree) create(name string, add func(name string) error) error {
	name, err := localName(name)
	if err != nil {
		return err
	}
	t.mutex.Lock()
	err = t.makeFolders(path.Dir(name))
	_, isFolder := t.folders[name]
	t.mutex.Unlock()
	if err != nil {
		return err
	}
	if isFolder {
		return fmt.Errorf("%q is both a folder and a file", name)
	}
	if err = add(name); errors.Is(err, fs.ErrExist) && t.root.Remove(name) == nil {
		return add(name)
	}
	return err
}

// The last flag spares Go the calls that would set it, and means nothing for a file.
const createFlags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK

// file leaves the time alone if modified is zero.
func (t *tree) file(name string, mode fs.FileMode, modified time.Time, content io.Reader) error {
	return t.create(name, func(name string) error {
		file, err := t.root.OpenFile(name, createFlags, 0o600)
		if err != nil {
			return err
		}
		if err := finishFile(file, mode, content); err != nil || modified.IsZero() {
			return err
		}
		return t.root.Chtimes(name, time.Time{}, modified)
	})
}

func (t *tree) symlink(name, target string) error {
	return t.create(name, func(name string) error { return t.root.Symlink(target, name) })
}

// symlinkFrom makes a link whose target is the content of an object or of an entry.
func (t *tree) symlinkFrom(name string, content io.Reader) error {
	const longerThanAnyPath = 8 << 10
	target, err := io.ReadAll(io.LimitReader(content, longerThanAnyPath))
	if err != nil {
		return err
	}
	return t.symlink(name, string(target))
}

func (t *tree) hardLink(name, target string) error {
	target, err := localName(target)
	if err != nil {
		return err
	}
	return t.create(name, func(name string) error { return t.root.Link(target, name) })
}

func writeFile(name string, mode fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(name, createFlags, 0o600)
	if err != nil {
		return err
	}
	return finishFile(file, mode, content)
}

func finishFile(file *os.File, mode fs.FileMode, content io.Reader) error {
	if err := copyData(file, content); err != nil {
		file.Close()
		return err
	}
	return errors.Join(file.Chmod(mode.Perm()), file.Close())
}

// move puts a file or folder in its place. A folder that is already there, which may be a mount point, is filled.
func move(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	present, err := os.Lstat(to)
	switch {
	case err == nil && present.IsDir() && !info.IsDir():
		if err := os.Remove(to); err != nil {
			return fmt.Errorf("a folder is in the way of a file: %w", err)
		}
		return os.Rename(from, to)
	case !info.IsDir():
		return os.Rename(from, to)
	}
	if err := os.Chmod(from, ownerAccess); err != nil {
		return err
	}
	if err != nil || !present.IsDir() {
		_ = os.Remove(to) // If something stays in the way, the rename says so.
		if err := os.Rename(from, to); err != nil {
			return err
		}
		return os.Chmod(to, info.Mode().Perm()|info.Mode()&fs.ModeSetgid)
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if err := move(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return err
}

// setMode changes a file or a folder, and with recurse everything in it but links.
func setMode(name string, mode fs.FileMode, recurse bool) error {
	info, err := os.Lstat(name)
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	if recurse && info.IsDir() {
		if err := os.Chmod(name, ownerAccess); err != nil {
			return err
		}
		entries, err := os.ReadDir(name)
		for _, entry := range entries {
			err = errors.Join(err, setMode(filepath.Join(name, entry.Name()), mode, true))
		}
		if err != nil {
			return err
		}
	}
	return os.Chmod(name, mode)
}

// removeAll also removes folders that forbid writing.
func removeAll(folder string) {
	if os.RemoveAll(folder) != nil {
		_ = setMode(folder, ownerAccess, true)
		_ = os.RemoveAll(folder)
	}
}
