package storagetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/icelift/icelift/storage"
)

func (s *suite) isNoFile(name string) {
	s.Helper()
	_, err := s.store.Stat(s.Context(), s.uri(name))
	s.fails("Stat", name, err, fs.ErrNotExist)
	s.fails("ReadAt", name, s.store.ReadAt(s.Context(), s.uri(name), make([]byte, 1), 0), fs.ErrNotExist)
	_, err = s.store.Open(s.Context(), s.uri(name), 0)
	s.fails("Open", name, err, fs.ErrNotExist)
	s.fails("Move", name, s.store.Move(s.Context(), s.uri(name), s.uri("target")), fs.ErrNotExist)
	s.must(s.store.Delete(s.Context(), s.uri(name)))
}

func (s *suite) missing() {
	s.lists("", nil)
	s.create("folder/file")
	for _, name := range []string{"absent", "absent/too", "folder", "folder/file/below"} {
		s.isNoFile(name)
	}
	s.lists("absent", nil)
	s.lists("folder/file", nil)
	s.lists("", nil, "folder/file")
}

func (s *suite) ranges() {
	const size = 300_000
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	s.must(s.store.Create(s.Context(), s.uri("f"), data))
	s.must(s.store.Create(s.Context(), s.uri("empty"), nil))
	for _, r := range [][2]int{{0, 1}, {0, size}, {1, 70_000}, {size - 16384, size}, {size - 1, size}, {5, 5}} {
		got := make([]byte, r[1]-r[0])
		if err := s.store.ReadAt(s.Context(), s.uri("f"), got, int64(r[0])); err != nil || !bytes.Equal(got, data[r[0]:r[1]]) {
			s.Errorf("ReadAt %v: wrong bytes, or %v", r, err)
		}
	}
	for _, r := range [][2]int{{0, size + 1}, {size - 1, size + 1}, {size, size + 1}, {size + 10, size + 20}} {
		s.fails("ReadAt past the end", "f", s.store.ReadAt(s.Context(), s.uri("f"), make([]byte, r[1]-r[0]), int64(r[0])), io.ErrUnexpectedEOF)
	}
	s.fails("ReadAt", "empty", s.store.ReadAt(s.Context(), s.uri("empty"), make([]byte, 1), 0), io.ErrUnexpectedEOF)
	s.holds("empty", "")
	for _, offset := range []int{0, 1, size - 1, size, size + 1} {
		r, err := s.store.Open(s.Context(), s.uri("f"), int64(offset))
		s.must(err)
		got, err := io.ReadAll(r)
		if err = errors.Join(err, r.Close()); err != nil || !bytes.Equal(got, data[min(offset, size):]) {
			s.Errorf("Open at %d: %d bytes, %v", offset, len(got), err)
		}
	}
	_, err := s.store.Open(s.Context(), s.uri("f"), -1)
	if err == nil || s.store.ReadAt(s.Context(), s.uri("f"), make([]byte, 1), -1) == nil {
		s.Error("a negative offset was accepted")
	}
	_, err = storage.ReadAll(s.Context(), s.store, s.uri("f"), size-1)
	s.fails("ReadAll", "f", err, storage.ErrTooLarge)
}

func (s *suite) versions() {
	s.create("f")
	before, err := s.store.Stat(s.Context(), s.uri("f"))
	s.must(err)
	s.must(s.store.Delete(s.Context(), s.uri("f")))
	time.Sleep(20 * time.Millisecond) // file times are coarse
	s.must(s.store.Create(s.Context(), s.uri("f"), []byte("g")))
	after, err := s.store.Stat(s.Context(), s.uri("f"))
	s.must(err)
	if before.Version != "" && after.Version == before.Version {
		s.Errorf("a replaced file kept the version %q", after.Version)
	}
}

func (s *suite) createRace() {
	content := func(writer int) string { return strings.Repeat(strconv.Itoa(writer), 1000) }
	names := []string{"new/0/f", "new/1/f", "new/2/f", "new/3/f"}
	for _, name := range names {
		errs := make([]error, 8)
		var writers sync.WaitGroup
		for i := range errs {
			writers.Go(func() { errs[i] = s.store.Create(s.Context(), s.uri(name), []byte(content(i))) })
		}
		writers.Wait()
		winners := 0
		for i, err := range errs {
			if err != nil {
				s.fails("Create", name, err, fs.ErrExist)
				continue
			}
			winners++
			s.holds(name, content(i))
			s.fails("Create with the same bytes", name, s.store.Create(s.Context(), s.uri(name), []byte(content(i))), fs.ErrExist)
		}
		if winners != 1 {
			s.Errorf("%d writers created %s", winners, name)
		}
	}
	s.lists("", nil, names...)
}

func (s *suite) move() {
	move := func(from, to string) error { return s.store.Move(s.Context(), s.uri(from), s.uri(to)) }
	s.create("a", "b", "longer")
	s.fails("Move onto a file of the same size", "a", move("a", "b"), fs.ErrExist)
	s.fails("Move onto a longer file", "a", move("a", "longer"), fs.ErrExist)
	s.must(move("b", "b"))
	s.must(move("a", "new/deep/a"))
	s.must(move("a", "new/deep/a"))
	s.lists("", nil, "b", "longer", "new/deep/a")
	s.holds("b", "b")
	s.holds("longer", "longer")
	s.holds("new/deep/a", "a")
	if s.Markers { // interrupted between the copy and the delete
		s.must(s.store.Create(s.Context(), s.uri("copy"), []byte("b")))
		s.must(move("b", "copy"))
		s.lists("", nil, "copy", "longer", "new/deep/a")
	}
}

func (s *suite) copy() {
	s.create("f", "taken")
	from, err := s.store.Stat(s.Context(), s.uri("f"))
	s.must(err)
	ctx := storage.WithBulkWrites(s.Context())
	if err = storage.Copy(ctx, s.store, from, s.uri("new/copy")); errors.Is(err, errors.ErrUnsupported) {
		s.lists("", nil, "f", "taken")
		return
	}
	s.must(err)
	s.fails("Copy onto a file", "taken", storage.Copy(ctx, s.store, from, s.uri("taken")), fs.ErrExist)
	s.must(s.store.Delete(ctx, from.URI))
	if storage.Copy(ctx, s.store, from, s.uri("of-nothing")) == nil {
		s.Error("a missing file was copied")
	}
	s.must(s.store.Create(ctx, from.URI, []byte("other rows")))
	if storage.Copy(ctx, s.store, from, s.uri("of-another")) == nil {
		s.Error("a file was copied that is not the one that Stat described")
	}
	s.lists("", nil, "f", "new/copy", "taken")
	s.holds("new/copy", "f")
	s.holds("taken", "taken")
}

func (s *suite) cancellation() {
	s.create("f")
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	f := s.uri("f")
	_, err := s.store.Stat(ctx, f)
	s.fails("Stat", "f", err, context.Canceled)
	_, err = s.store.Open(ctx, f, 0)
	s.fails("Open", "f", err, context.Canceled)
	s.fails("ReadAt", "f", s.store.ReadAt(ctx, f, make([]byte, 1), 0), context.Canceled)
	s.fails("Create", "g", s.store.Create(ctx, s.uri("g"), nil), context.Canceled)
	s.fails("Move", "f", s.store.Move(ctx, f, s.uri("g")), context.Canceled)
	s.fails("Delete", "f", s.store.Delete(ctx, f), context.Canceled)
	s.fails("Prune", "", s.store.Prune(ctx, s.uri("")), context.Canceled)
	err = nil
	for _, err = range s.store.List(ctx, s.uri(""), nil) {
		break
	}
	s.fails("List", "", err, context.Canceled)
	s.lists("", nil, "f")
}
