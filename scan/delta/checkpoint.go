package delta

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/parquet"
	"github.com/icelift/icelift/storage"
)

// applyCheckpoint takes in all but the files of a checkpoint's Parquet parts.
func (r *replay) applyCheckpoint(ctx context.Context, files []storage.Object) error {
	read := r.readCheckpoint
	if len(files) == 1 && strings.HasSuffix(files[0].URI, ".json") {
		read = r.readLines
	} else {
		r.parts = slices.Clone(files)
	}
	var sidecars []sidecar
	err := inOrder(ctx, files, read, func(a *actions) {
		// In a checkpoint, a remove action only tells VACUUM about a file.
		a.changes = slices.DeleteFunc(a.changes, func(c change) bool { return c.added == nil })
		r.apply(a)
		sidecars = append(sidecars, a.sidecars...)
	})
	if err != nil {
		return err
	}
	for _, s := range sidecars {
		uri, err := r.resolve(storage.Join(r.Location, LogFolder, "_sidecars"), s.Path)
		if err != nil {
			return err
		}
		r.parts = append(r.parts, storage.Object{URI: uri, Size: s.Size})
	}
	return nil
}

func (s *Snapshot) readCheckpoint(ctx context.Context, part storage.Object) (*actions, error) {
	a := &actions{}
	for batch, err := range s.columns(ctx, part, "protocol", "metaData", "txn", "domainMetadata", "sidecar") {
		if err != nil {
			return nil, err
		}
		for c := range batch.Columns {
			for v, i := &batch.Columns[c], 0; i < v.Len; i++ {
				if v.IsNull(i) {
					continue
				}
				if err := a.decode(v.Field.Name, string(appendValue(nil, v, i))); err != nil {
					return nil, invalidf("%s: %v", storage.Redact(part.URI), err)
				}
			}
		}
	}
	return a, nil
}

// columns reads those of the named columns that a checkpoint has.
func (s *Snapshot) columns(ctx context.Context, part storage.Object, names ...string) iter.Seq2[*datafile.Batch, error] {
	return func(yield func(*datafile.Batch, error) bool) {
		const tailBytes = 128 << 10
		file := &logFile{store: s.store, object: part}
		tail := make([]byte, min(max(part.Size, 0), tailBytes))
		var decoder parquet.Decoder
		var footer datafile.Footer
		err := file.ReadAt(ctx, tail, part.Size-int64(len(tail)))
		if file.tail = tail; err == nil {
			err = decoder.Decode(ctx, file, tail, &footer)
		}
		if err != nil {
			yield(nil, blame(part.URI, err))
			return
		}
		var positions []int
		for i, field := range footer.Schema.Root.Children {
			if slices.Contains(names, field.Name) {
				positions = append(positions, i)
			}
		}
		if positions == nil {
			return
		}
		for batch, err := range decoder.Rows(ctx, file, positions) {
			if !yield(batch, blame(part.URI, err)) {
				return
			}
		}
	}
}

// blame turns an error that is a file's own into an Error.
func blame(uri string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return invalidf("%s is missing", storage.Redact(uri))
	}
	for _, own := range []error{io.ErrUnexpectedEOF, datafile.ErrCorrupt, datafile.ErrEncrypted, datafile.ErrUnsupported, datafile.ErrTooLarge} {
		if errors.Is(err, own) {
			return invalidf("%s: %v", storage.Redact(uri), err)
		}
	}
	return err
}

// logFile is a checkpoint's bytes. A small one costs a single request.
type logFile struct {
	store  storage.Store
	object storage.Object
	tail   []byte
}

func (f *logFile) Size() int64 { return f.object.Size }

func (f *logFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if at := offset - (f.object.Size - int64(len(f.tail))); len(p) == 0 || at >= 0 && at+int64(len(p)) <= int64(len(f.tail)) {
		copy(p, f.tail[min(max(at, 0), int64(len(f.tail))):])
		return nil
	}
	return f.store.ReadAt(ctx, f.object.URI, p, offset)
}

func (f *logFile) Open(ctx context.Context, offset int64) (io.ReadCloser, error) {
	return f.store.Open(ctx, f.object.URI, offset)
}

// checkpointFiles yields a part's add actions. They go through the decoder of commits,
// so that both kinds of log mean the same.
func (s *Snapshot) checkpointFiles(ctx context.Context, part storage.Object) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		var text []byte
		for batch, err := range s.columns(ctx, part, "add") {
			if err != nil {
				yield(nil, err)
				return
			}
			add, stats := splitStats(batch.Columns[0])
			for i := range add.Len {
				if add.IsNull(i) {
					continue
				}
				text = appendValue(text[:0], &add, i)
				f, err := s.decodeAdd(string(text))
				if err != nil {
					yield(nil, invalidf("%s: %v", storage.Redact(part.URI), err))
					return
				}
				if f.Stats = stats.at(i); !yield(f, nil) {
					return
				}
			}
		}
	}
}

func (s *Snapshot) decodeAdd(text string) (*File, error) {
	action, err := parseObject(text)
	if err != nil {
		return nil, err
	}
	f, err := decodeFile(action, true)
	if err != nil {
		return nil, err
	}
	return f, s.locate(f)
}

// statsColumns are the two forms in which a checkpoint may hold statistics. Either may be nil.
type statsColumns struct{ text, parsed *datafile.Vector }

// splitStats takes the statistics, which are most of the bytes, out of the add column.
func splitStats(add datafile.Vector) (rest datafile.Vector, stats statsColumns) {
	if add.Field.Kind != datafile.Struct {
		return add, stats
	}
	rest = add
	rest.Children = nil
	for i := range add.Children {
		switch child := &add.Children[i]; {
		case child.Field.Name == "stats" && isText(child):
			stats.text = child
		case child.Field.Name == "stats_parsed":
			stats.parsed = child
		case child.Field.Name != "partitionValues_parsed":
			rest.Children = append(rest.Children, *child)
		}
	}
	return rest, stats
}

func (c statsColumns) at(i int) string {
	switch {
	case c.text != nil && !c.text.IsNull(i):
		return string(c.text.BytesAt(i))
	case c.parsed != nil && !c.parsed.IsNull(i):
		return string(appendValue(nil, c.parsed, i))
	}
	return ""
}

func isText(v *datafile.Vector) bool {
	return v.Field.Kind == datafile.String || v.Field.Kind == datafile.Binary
}
