package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/icelift/icelift/scan/avro"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/scan/orc"
	"github.com/icelift/icelift/scan/parquet"
	"github.com/icelift/icelift/storage"
)

const (
	minTail = 16 << 10
	maxTail = 2 << 20
)

// ErrChanged means that a file was replaced or removed after it was listed.
var ErrChanged = errors.New("file changed while it was read")

// Reader reads one file after another, reusing its memory. [Each] hands it out.
type Reader struct {
	store     storage.Store
	pace      *pace
	rowMemory *semaphore.Weighted
	// rowDecoders lends decoders for rows. Those hold codecs, too large for each reader to keep.
	rowDecoders *sync.Pool

	file   storedFile
	footer datafile.Footer
	decoders
}

type decoders struct {
	parquet parquet.Decoder
	orc     orc.Decoder
	avro    avro.Decoder
}

// Footer reads a file's footer, usually in one request. The format comes from
// the file's bytes. The result is valid until the next call.
func (r *Reader) Footer(ctx context.Context, file File) (*datafile.Footer, error) {
	if file.Unreadable != nil {
		return nil, file.Unreadable
	}
	r.Bytes(file)
	learned := max(r.pace.tailSize.Load(), minTail)
	if file.Partition.format == datafile.Avro && file.Size > learned {
		// Avro has nothing at its end, so a tail would be a wasted request.
		if err := r.avro.Decode(ctx, &r.file, nil, &r.footer); !errors.Is(err, datafile.ErrCorrupt) {
			return &r.footer, err
		}
	}
	size := min(learned, file.Size)
	tail := slices.Grow(r.file.tail, int(size))[:size]
	began := time.Now()
	if err := r.file.ReadAt(ctx, tail, file.Size-size); err != nil {
		return nil, err
	}
	if size > 0 {
		r.pace.note(time.Since(began))
	}
	r.file.tail = tail

	var err error
	switch {
	case bytes.HasSuffix(tail, []byte("PAR1")) || bytes.HasSuffix(tail, []byte("PARE")):
		err = r.parquet.Decode(ctx, &r.file, tail, &r.footer)
	case orc.HasMagic(tail):
		err = r.orc.Decode(ctx, &r.file, tail, &r.footer)
	default:
		return &r.footer, r.decodeByHead(ctx)
	}
	if needed := file.Size - r.file.lowest; needed > size {
		r.pace.tailSize.Store(min(needed+needed/4, maxTail))
	} else if learned > minTail {
		r.pace.tailSize.CompareAndSwap(learned, learned-learned/1024) // so that one outlier is forgotten
	}
	return &r.footer, err
}

// Bytes gives access to a file that has no footer. It is valid until the next call.
func (r *Reader) Bytes(file File) datafile.File {
	r.file = storedFile{store: r.store, uri: file.URI, size: file.Size, tail: r.file.tail[:0], lowest: file.Size}
	return &r.file
}

func (r *Reader) decodeByHead(ctx context.Context) error {
	head := make([]byte, min(4, r.file.size))
	if err := r.file.ReadAt(ctx, head, 0); err != nil {
		return err
	}
	switch {
	case string(head) == "Obj\x01":
		return r.avro.Decode(ctx, &r.file, r.file.tail, &r.footer)
	case bytes.HasPrefix(head, []byte("ORC")):
		return r.orc.Decode(ctx, &r.file, r.file.tail, &r.footer)
	case string(head) == "PAR1":
		return fmt.Errorf("%w: Parquet without a footer, so cut short or still being written", datafile.ErrCorrupt)
	}
	return fmt.Errorf("%w: not Parquet, ORC or Avro", datafile.ErrCorrupt)
}

// Rows reads top-level columns, by position, of the file whose footer was read
// last. Nil means all.
func (r *Reader) Rows(ctx context.Context, columns []int) iter.Seq2[*datafile.Batch, error] {
	return r.Metered(ctx, func(yield func(*datafile.Batch, error) bool) {
		d := r.rowDecoders.Get().(*decoders)
		read := d.avro.Rows
		switch r.footer.Format {
		case datafile.Parquet:
			read = d.parquet.Rows
		case datafile.ORC:
			read = d.orc.Rows
		}
		read(ctx, &r.file, columns)(yield)
		r.rowDecoders.Put(d)
	})
}

// Metered holds back the rows of the current file until the pool has memory for them. The
// pool is sized for footers, and that many readers of large files would not fit.
func (r *Reader) Metered(ctx context.Context, batches iter.Seq2[*datafile.Batch, error]) iter.Seq2[*datafile.Batch, error] {
	return func(yield func(*datafile.Batch, error) bool) {
		const overhead, expansion = 1 << 20, 8
		share := min(overhead+expansion*r.file.size, maxRowShare)
		if err := r.rowMemory.Acquire(ctx, share); err != nil {
			yield(nil, err)
			return
		}
		defer r.rowMemory.Release(share)
		batches(yield)
	}
}

// Explain sorts out an error from reading file. If the file itself is at fault,
// it adds a finding and returns nil. It returns [ErrChanged] if the file is no
// longer the one that was listed, and otherwise err.
func (r *Reader) Explain(ctx context.Context, file File, err error, report *finding.Report) error {
	var code finding.Code
	switch {
	case errors.Is(err, storage.ErrArchived):
		code = finding.ArchivedFile
	case errors.Is(err, storage.ErrErasureCoded):
		code = finding.ErasureCoded
	case errors.Is(err, datafile.ErrEncrypted):
		code = finding.EncryptedFile
	case errors.Is(err, datafile.ErrUnsupported) || errors.Is(err, datafile.ErrTooLarge):
		code = finding.UnsupportedFile
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", storage.Redact(file.URI), ErrChanged)
	case errors.Is(err, datafile.ErrCorrupt) || errors.Is(err, io.ErrUnexpectedEOF):
		code = finding.UnreadableFile
	default:
		return err
	}
	now, statErr := r.store.Stat(ctx, file.URI)
	if errors.Is(statErr, fs.ErrNotExist) || statErr == nil && (now.Size != file.Size || now.Version != file.Version) {
		return fmt.Errorf("%s: %w", storage.Redact(file.URI), ErrChanged)
	}
	if statErr != nil {
		return statErr
	}
	report.AddFile(finding.Finding{Code: code, Message: rootCause(err, file.URI)}, file.URI)
	return nil
}

// storedFile serves what it can from the tail that was already read.
type storedFile struct {
	store storage.Store
	uri   string
	size  int64
	tail  []byte
	// lowest is the smallest offset asked of the store.
	lowest int64
}

func (f *storedFile) Size() int64 { return f.size }

// inTail returns the file from offset on, if the tail holds that.
func (f *storedFile) inTail(offset int64) ([]byte, bool) {
	start := f.size - int64(len(f.tail))
	if offset < start || offset > f.size {
		return nil, false
	}
	return f.tail[offset-start:], true
}

func (f *storedFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if rest, ok := f.inTail(offset); ok && len(p) <= len(rest) {
		copy(p, rest)
		return nil
	}
	f.lowest = min(f.lowest, offset)
	return f.store.ReadAt(ctx, f.uri, p, offset)
}

func (f *storedFile) Open(ctx context.Context, offset int64) (io.ReadCloser, error) {
	if rest, ok := f.inTail(offset); ok {
		return io.NopCloser(bytes.NewReader(rest)), nil
	}
	return f.store.Open(ctx, f.uri, offset)
}
