package orc

import (
	"context"
	"fmt"
	"iter"

	"github.com/icelift/icelift/scan/datafile"
)

const (
	tailBytes = 16 << 10

	// A file's batches start short, in case its rows are huge, and then follow
	// the size of the rows so far.
	firstBatchRows = 64
	maxBatchRows   = 4096
	batchBytes     = 8 << 20
)

// Rows streams the rows of f. columns are positions in Schema.Root.Children, or
// nil for all; a file whose root is not a struct has that root as its one
// column. A batch is valid until the next, and an error ends the sequence.
//
// Only the streams of those columns are fetched, about 32 MB at a time.
// Beyond that, memory holds one compression block for each stream, the stripe's
// dictionaries and one batch.
//
// A TIMESTAMP is the wall clock in the zone that its stripe names, counted as
// if in UTC, and a TIMESTAMP_INSTANT is the instant. Decimals are rounded to
// their field's scale, which is 18 where Hive 0.11 left it open.
func (d *Decoder) Rows(ctx context.Context, f datafile.File, columns []int) iter.Seq2[*datafile.Batch, error] {
	return d.rowsWithin(ctx, f, columns, defaultLimits)
}

func (d *Decoder) rowsWithin(ctx context.Context, f datafile.File, columns []int, l limits) iter.Seq2[*datafile.Batch, error] {
	return func(yield func(*datafile.Batch, error) bool) {
		r := reader{ctx: ctx, file: f, decoder: d, limits: l, bufferRoom: l.decoded}
		if err := r.run(columns, yield); err != nil {
			yield(nil, err)
		}
	}
}

// limits are fields so that tests can reach them with small files.
type limits struct {
	// fetch is how many stored bytes are held at once, and minRead the least
	// that is worth a round trip.
	fetch, minRead int64
	// decoded bounds each of: a batch, a stripe's dictionaries, and the
	// decompressed chunks of all streams together.
	decoded int
}

var defaultLimits = limits{fetch: 32 << 20, minRead: 256 << 10, decoded: datafile.MaxBlockBytes}

// reader is the state of one pass over a file.
type reader struct {
	ctx     context.Context
	file    datafile.File
	limits  limits
	decoder *Decoder

	// root is a struct of the chosen columns, and columns are all its parts.
	root    *column
	columns []*column
	// everything is set when no column is left out.
	everything bool

	// held is the file's tail, and the parts of the stripe that have been read.
	held        []span
	body, plain []byte
	layout      []columnLayout
	zone        string
	clocks      map[string]*clock

	// What is left of limits.decoded.
	batchRoom, dictionaryRoom, bufferRoom int
}

func (r *reader) run(columns []int, yield func(*datafile.Batch, error) bool) error {
	if err := r.open(columns); err != nil {
		return err
	}
	var batch datafile.Batch
	var root datafile.Vector
	step := firstBatchRows
	for i, s := range r.decoder.stripes {
		if err := r.startStripe(&s); err != nil {
			return fmt.Errorf("stripe %d: %w", i, err)
		}
		for left := s.rows; left > 0; left -= int64(batch.Rows) {
			if err := r.ctx.Err(); err != nil {
				return err
			}
			n := int(min(left, int64(step)))
			r.batchRoom = r.limits.decoded
			if err := r.root.read(&root, n, nil, n); err != nil {
				return fmt.Errorf("stripe %d: %w", i, err)
			}
			batch = datafile.Batch{Rows: n, Columns: root.Children}
			if !yield(&batch, nil) {
				return nil
			}
			rowBytes := (r.limits.decoded-r.batchRoom)/n + 1
			step = max(1, min(batchBytes/rowBytes, 8*step, maxBatchRows))
		}
	}
	return nil
}

func (r *reader) open(positions []int) error {
	size := r.file.Size()
	tail := make([]byte, min(size, tailBytes))
	if err := r.readAt(tail, size-int64(len(tail))); err != nil {
		return err
	}
	r.held = []span{{size - int64(len(tail)), tail}}
	if _, err := r.decoder.load(r.ctx, r.file, tail); err != nil {
		return err
	}

	root := *r.decoder.schema.root
	if root.kind != kindStruct {
		// No stream belongs to the column after the last.
		root = node{
			field: &datafile.Field{Kind: datafile.Struct}, kind: kindStruct,
			column: r.decoder.schema.columns, children: []*node{r.decoder.schema.root},
		}
	}
	if all := root.children; positions != nil {
		root.children = nil
		for _, p := range positions {
			if p < 0 || p >= len(all) {
				return fmt.Errorf("no column %d in an ORC file of %d columns", p, len(all))
			}
			root.children = append(root.children, all[p])
		}
	}
	r.everything = positions == nil
	r.root = r.newColumn(&root, "")
	return nil
}

func (r *reader) readAt(p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	if err := r.file.ReadAt(r.ctx, p, offset); err != nil {
		return fmt.Errorf("read %d bytes at %d: %w", len(p), offset, err)
	}
	return nil
}

// spend takes the memory for count items out of room.
func (r *reader) spend(room *int, count int64, itemBytes int) error {
	if count < 0 || count > int64(*room/itemBytes) {
		return failure(datafile.ErrTooLarge, "values take more than %d bytes at once", r.limits.decoded)
	}
	*room -= int(count) * itemBytes
	return nil
}

func (r *reader) clockFor(zone string) (*clock, error) {
	if c, ok := r.clocks[zone]; ok {
		return c, nil
	}
	c, err := newClock(zone)
	if err != nil {
		return nil, err
	}
	if r.clocks == nil {
		r.clocks = map[string]*clock{}
	}
	r.clocks[zone] = c
	return c, nil
}
