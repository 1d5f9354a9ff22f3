package storagetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/icelift/icelift/storage"
)

// Options tells [Run] how a store differs. A nil pointer means the defaults.
type Options struct {
	// MakeFolder makes an empty folder, or an object store's marker for it, behind
	// the store's back. The URI ends in a slash. Without it, those checks are skipped.
	MakeFolder func(uri string) error
	// Markers is set for an object store, whose listings show folder markers.
	Markers bool
	// Refuses reports the relative paths that the store cannot hold. Creating
	// one must then fail.
	Refuses func(name string) bool
	// Plant writes a file faster than the store does, for the large listing.
	Plant func(uri string, data []byte) error
}

// Run checks store against the contract of storage.Store. Each call to
// newFolder gives the URI of a folder that is empty or missing.
func Run(t *testing.T, store storage.Store, newFolder func(*testing.T) string, opts *Options) {
	if opts == nil {
		opts = &Options{}
	}
	for _, test := range []struct {
		name string
		run  func(*suite)
	}{
		{"OddNames", (*suite).oddNames},
		{"ByteOrder", (*suite).byteOrder},
		{"SkipFolder", (*suite).skipFolder},
		{"ManyPages", (*suite).manyPages},
		{"Markers", (*suite).markers},
		{"Missing", (*suite).missing},
		{"Ranges", (*suite).ranges},
		{"Versions", (*suite).versions},
		{"CreateRace", (*suite).createRace},
		{"Move", (*suite).move},
		{"Copy", (*suite).copy},
		{"Prune", (*suite).prune},
		{"Cancellation", (*suite).cancellation},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(&suite{T: t, Options: *opts, store: store, root: strings.TrimSuffix(newFolder(t), "/")})
		})
	}
}

// A suite is one test in one folder. Its helpers take relative paths.
type suite struct {
	*testing.T
	Options
	store storage.Store
	root  string
}

func (s *suite) uri(name string) string { return s.root + "/" + name }

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// fails checks that err is want and names the file.
func (s *suite) fails(what, name string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s %q: got %v, want %v", what, name, err, want)
	} else if !strings.Contains(err.Error(), s.uri(name)) {
		s.Errorf("%s: %q does not name %s", what, err, s.uri(name))
	}
}

// create writes files that hold their own names.
func (s *suite) create(names ...string) {
	s.Helper()
	s.write(names, func(uri string, data []byte) error { return s.store.Create(s.Context(), uri, data) })
}

func (s *suite) write(names []string, put func(uri string, data []byte) error) {
	s.Helper()
	var writers errgroup.Group
	writers.SetLimit(16)
	for _, name := range names {
		writers.Go(func() error { return put(s.uri(name), []byte(name)) })
	}
	s.must(writers.Wait())
}

func (s *suite) holds(name, want string) {
	s.Helper()
	if got, err := storage.ReadAll(s.Context(), s.store, s.uri(name), 1<<20); err != nil || string(got) != want {
		s.Errorf("%q holds %q, %v; want %q", name, got, err, want)
	}
}

func (s *suite) list(folder string, opts *storage.ListOptions) []storage.Object {
	s.Helper()
	var objects []storage.Object
	for object, err := range s.store.List(s.Context(), s.uri(folder), opts) {
		s.must(err)
		objects = append(objects, object)
	}
	return objects
}

func (s *suite) lists(folder string, opts *storage.ListOptions, want ...string) {
	s.Helper()
	var got []string
	for _, object := range s.list(folder, opts) {
		name, ok := strings.CutPrefix(object.URI, s.root+"/")
		if !ok {
			s.Fatalf("%q is not below %q", object.URI, s.root)
		}
		got = append(got, name)
	}
	if !slices.Equal(got, want) {
		s.Errorf("list %q: %s", folder, difference(got, want))
	}
}

func difference(got, want []string) string {
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	return fmt.Sprintf("got %d entries, want %d; from entry %d, got %q, want %q",
		len(got), len(want), i, got[i:min(i+8, len(got))], want[i:min(i+8, len(want))])
}
