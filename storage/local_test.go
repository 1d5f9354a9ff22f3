//go:build unix

package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/storagetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plant(name string, data []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, data, 0o644))
}

func list(t testing.TB, folder string, opts *storage.ListOptions) (names []string, err error) {
	for object, err := range (storage.Local{}).List(t.Context(), folder, opts) {
		if err != nil {
			return names, err
		}
		names = append(names, strings.TrimPrefix(object.URI, folder+"/"))
	}
	return names, nil
}

func TestLocalConformance(t *testing.T) {
	for prefix, store := range map[string]storage.Store{"": storage.Local{}, "file:": storage.Mux{}, "file://": storagetest.Delay(storage.Local{}, 1)} {
		t.Run(fmt.Sprintf("%T", store), func(t *testing.T) {
			storagetest.Run(t, store, func(t *testing.T) string { return prefix + t.TempDir() + "/root" }, &storagetest.Options{
				MakeFolder: func(uri string) error { return os.MkdirAll(uri[len(prefix):], 0o755) },
				Plant:      func(uri string, data []byte) error { return plant(uri[len(prefix):], data) },
			})
		})
	}
}

func TestLocalListsRandomTreesInOrder(t *testing.T) {
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var want []string
	for i := range 4000 {
		name := ""
		for range random.IntN(5) {
			name += []string{"a/", "a/", "a/", "a-/", "a0/", "b/"}[random.IntN(6)]
		}
		name += fmt.Sprintf("a%c%d", "+.1"[random.IntN(3)], i)
		must(t, plant(root+"/"+name, nil))
		want = append(want, name)
	}
	// More names than are read ahead.
	for i := range 18_000 {
		name := fmt.Sprintf("b/%d", i)
		must(t, os.Link(root+"/"+want[0], root+"/"+name))
		want = append(want, name)
	}
	slices.Sort(want)
	if got, err := list(t, root, nil); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d names and %v, want %d in order", len(got), err, len(want))
	}
}

func TestLocalFollowsLinks(t *testing.T) {
	for _, test := range []struct{ link, target, problem string }{
		{"t/l", "gone", "missing"},
		{"t/l", "l", "too many levels"},
		{"t/l", ".", "loop"},
		{"t/l", "..", "loop"},
		{"other/back", "../t", "loop"},
		{"t/_skipped", ".", ""},
	} {
		root := t.TempDir()
		must(t, plant(root+"/other/f", []byte("data")))
		must(t, os.Mkdir(root+"/t", 0o755))
		must(t, os.Symlink("../other", root+"/t/d"))
		must(t, os.Symlink("../other/f", root+"/t/d-file"))
		must(t, os.Symlink(test.target, root+"/"+test.link))
		got, err := list(t, root+"/t", &storage.ListOptions{SkipFolder: func(uri string) bool { return strings.HasSuffix(uri, "/_skipped/") }})
		if test.problem != "" {
			if err == nil || !strings.Contains(err.Error(), test.problem) || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%v: got %v", test, err)
			}
		} else if diff := cmp.Diff([]string{"_skipped/", "d-file", "d/f"}, got); diff != "" || err != nil {
			t.Error(err, diff)
		}
	}
	root := t.TempDir()
	must(t, os.Symlink("gone", root+"/t"))
	if _, err := list(t, root+"/t", nil); err == nil {
		t.Error("a dangling link was listed as an empty folder")
	}
}

func TestLocalLeavesOutWhatVanishes(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"t/a/f", "t/b", "t/c/f", "t/d"} {
		must(t, plant(root+"/"+name, nil))
	}
	got, err := list(t, root, &storage.ListOptions{SkipFolder: func(uri string) bool {
		if uri == root+"/t/a/" {
			if err := errors.Join(os.Remove(root+"/t/b"), os.RemoveAll(root+"/t/c")); err != nil {
				t.Error(err)
			}
		}
		return false
	}})
	if diff := cmp.Diff([]string{"t/a/f", "t/d"}, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestLocalCreateInheritsAccess(t *testing.T) {
	for parent, want := range map[fs.FileMode][2]fs.FileMode{
		0o770:                 {0o770, 0o660},
		0o700:                 {0o700, 0o600},
		0o777 | fs.ModeSticky: {0o755, 0o644},
	} {
		root := t.TempDir()
		if os.Getuid() == 0 {
			must(t, os.Chown(root, 1234, 5678))
		}
		must(t, os.Chmod(root, parent))
		must(t, storage.Local{}.Create(t.Context(), root+"/a/b/f", nil))
		owner, err := os.Stat(root)
		must(t, err)
		for i, name := range []string{"/a/b", "/a/b/f"} {
			info, err := os.Stat(root + name)
			must(t, err)
			got, wanted := info.Sys().(*syscall.Stat_t), owner.Sys().(*syscall.Stat_t)
			if info.Mode().Perm() != want[i] || got.Uid != wanted.Uid || got.Gid != wanted.Gid {
				t.Errorf("under %v, %s is %v %d:%d", parent, name, info.Mode(), got.Uid, got.Gid)
			}
		}
	}
}

func TestLocalMoveKeepsTheOnlyCopy(t *testing.T) {
	root := t.TempDir()
	must(t, plant(root+"/d/f", nil))
	must(t, os.Symlink("d", root+"/alias"))
	must(t, storage.Local{}.Move(t.Context(), root+"/d/f", root+"/alias/f"))
	must(t, os.Link(root+"/d/f", root+"/d/g")) // as an interrupted move leaves it
	must(t, storage.Local{}.Move(t.Context(), root+"/d/f", root+"/d/g"))
	if got, err := list(t, root+"/d", nil); err != nil || !slices.Equal(got, []string{"g"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLocalRefusesOtherPlaces(t *testing.T) {
	for _, uri := range []string{"relative/x", "file://tmp/x", "s3://b/x", ""} {
		if _, err := (storage.Local{}).Stat(t.Context(), uri); !errors.Is(err, storage.ErrUnsupported) {
			t.Errorf("%q: got %v", uri, err)
		}
	}
}

func BenchmarkLocal(b *testing.B) {
	root := b.TempDir()
	for p := range 2000 {
		folder := fmt.Sprintf("%s/p=%d/", root, p)
		must(b, plant(folder+"first", make([]byte, 16<<10)))
		for i := range 49 {
			must(b, os.Link(folder+"first", fmt.Sprintf("%spart-%05d.snappy.parquet", folder, i)))
		}
	}
	b.Run("List100000", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			for _, err := range (storage.Local{}).List(b.Context(), root, nil) {
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	})
	b.Run("ReadAt16KB", func(b *testing.B) {
		b.ReportAllocs()
		uri, p := root+"/p=0/first", make([]byte, 16<<10)
		for b.Loop() {
			if err := (storage.Local{}).ReadAt(b.Context(), uri, p, 0); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestLocalCopiesAFileOfSeveralSteps(t *testing.T) {
	from, to := t.TempDir()+"/from", t.TempDir()+"/to"
	data := make([]byte, 64<<20+3)
	copy(data[len(data)-6:], "across")
	must(t, plant(from, data))
	must(t, storage.Local{}.Copy(t.Context(), storage.Object{URI: from, Size: int64(len(data))}, to))
	if got, err := os.ReadFile(to); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
