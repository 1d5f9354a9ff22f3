package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Create implements [Store]. The file appears whole or not at all.
func (Local) Create(ctx context.Context, uri string, data []byte) error {
	return onPath(ctx, "create", uri, func(name string) error {
		return createFile(ctx, name, func(draft *os.File) error {
			_, err := draft.Write(data)
			return err
		})
	})
}

// Copy implements [Copier]. The kernel moves the bytes, or the file system shares them.
func (Local) Copy(ctx context.Context, from Object, to string) error {
	return onPath(ctx, "copy", to, func(name string) error {
		source, err := localName(from.URI)
		if err != nil {
			return errors.ErrUnsupported
		}
		return createFile(ctx, name, func(draft *os.File) error { return copyInto(ctx, draft, source, from.Size) })
	})
}

func copyInto(ctx context.Context, draft *os.File, source string, size int64) error {
	f, err := os.OpenFile(source, os.O_RDONLY|openFlags, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	const betweenChecks = 64 << 20
	var copied int64
	for err == nil && copied <= size {
		var n int64
		n, err = io.CopyN(draft, f, min(betweenChecks, size+1-copied))
		copied, err = copied+n, cmp.Or(err, ctx.Err())
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case copied != size:
		return fmt.Errorf("%s changed while it was copied", source)
	}
	return nil
}

// createFile gives a file its name once all that fill wrote is on the disk.
func createFile(ctx context.Context, name string, fill func(draft *os.File) error) error {
	folder, disk := filepath.Dir(name), bulkOf(ctx)
	var draft *os.File
	err := disk.inTurn(func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		parent, err := makeFolder(folder)
		if err != nil {
			return err
		}
		// Hive and Spark ignore names that start with a dot.
		if draft, err = os.CreateTemp(folder, ".icelift-*.tmp"); err != nil {
			return err
		}
		inherit(draft, parent, 0o666)
		return fill(draft)
	})
	if draft == nil {
		return err
	}
	if err == nil {
		err = disk.inTurn(draft.Sync)
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = disk.inTurn(func() error { return renameExclusive(draft.Name(), name) })
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return err
	}
	return disk.shareSync(folder, syncFolder)
}

// makeFolder is os.MkdirAll with inherited ownership, made durable.
func makeFolder(name string) (fs.FileInfo, error) {
	info, err := os.Stat(name)
	if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", name)
	}
	above := filepath.Dir(name)
	if !errors.Is(err, fs.ErrNotExist) || above == name {
		return info, err
	}
	parent, err := makeFolder(above)
	if err != nil {
		return nil, err
	}
	const bits = fs.ModePerm | fs.ModeSetgid
	if err := os.Mkdir(name, inheritedMode(parent, bits)); errors.Is(err, fs.ErrExist) {
		return parent, nil // another writer is making it, and may not have set its owner yet
	} else if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(name, os.O_RDONLY|noFollow, 0)
	if err != nil {
		return nil, err
	}
	inherit(f, parent, bits)
	if err := errors.Join(f.Close(), syncFolder(above)); err != nil {
		return nil, err
	}
	return os.Stat(name)
}

// inheritedMode does not pass on the open door of a shared folder such as /tmp.
func inheritedMode(parent fs.FileInfo, bits fs.FileMode) fs.FileMode {
	mode := parent.Mode() | 0o700
	if mode&fs.ModeSticky != 0 {
		mode &^= 0o022
	}
	return mode & bits
}

// linkAndRemove renames without replacing where the system has no call for that.
func linkAndRemove(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return errors.Unwrap(err)
	}
	return os.Remove(from)
}

// Move implements [Store].
func (Local) Move(ctx context.Context, from, to string) error {
	return onPath(ctx, "move", from, func(source string) error {
		target, err := localName(to)
		if err == nil {
			err = moveFile(source, target)
		}
		if err != nil {
			return fmt.Errorf("to %s: %w", Redact(to), err)
		}
		return nil
	})
}

func moveFile(source, target string) error {
	info, err := os.Lstat(source)
	there, targetErr := os.Lstat(target)
	switch {
	case isMissing(err) && targetErr == nil && !there.IsDir():
		return nil // moved already
	case err != nil:
		return asMissing(err)
	case info.IsDir():
		return errFolder
	case targetErr == nil && os.SameFile(info, there):
		if sameEntry(source, target) {
			return nil
		}
		err = os.Remove(source) // linked already
	default:
		if _, err = makeFolder(filepath.Dir(target)); err == nil {
			err = renameExclusive(source, target)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(syncFolder(filepath.Dir(target)), syncFolder(filepath.Dir(source)))
}

// sameEntry reports whether two names of one file may be its only link.
func sameEntry(a, b string) bool {
	return strings.EqualFold(filepath.Base(a), filepath.Base(b)) && sameFile(filepath.Dir(a), filepath.Dir(b))
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// Delete implements [Store]. Of a symbolic link it removes the link.
func (Local) Delete(ctx context.Context, uri string) error {
	return onPath(ctx, "delete", uri, func(name string) error {
		info, err := os.Lstat(name)
		if err == nil && !info.IsDir() {
			err = os.Remove(name)
		}
		if isMissing(err) {
			return nil
		}
		return err
	})
}

// Prune implements [Store]. It neither follows nor removes symbolic links.
func (Local) Prune(ctx context.Context, folder string) error {
	return onPath(ctx, "prune", folder, func(name string) error {
		name = filepath.Clean(name)
		info, err := os.Lstat(name)
		if err == nil && info.IsDir() {
			_, err = pruneFolder(ctx, name)
		}
		if isMissing(err) {
			return nil
		}
		return err
	})
}

func pruneFolder(ctx context.Context, name string) (removed bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	entries, err := os.ReadDir(name)
	if err != nil && !isMissing(err) {
		return false, err
	}
	empty := true
	for _, entry := range entries {
		gone := false
		if entry.IsDir() {
			if gone, err = pruneFolder(ctx, filepath.Join(name, entry.Name())); err != nil {
				return false, err
			}
		}
		empty = empty && gone
	}
	if !empty {
		return false, nil
	}
	switch err := syscall.Rmdir(name); {
	case err == nil, isMissing(err):
		return true, nil
	case errors.Is(err, fs.ErrExist): // a file arrived meanwhile
		return false, nil
	default:
		return false, &fs.PathError{Op: "rmdir", Path: name, Err: err}
	}
}
