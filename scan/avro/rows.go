package avro

import (
	"context"
	"fmt"
	"iter"

	"github.com/icelift/icelift/scan/datafile"
)

const (
	batchRows  = 4096
	batchBytes = 8 << 20 // an aim, for wide rows
)

// Rows streams the rows of f. columns are positions in the schema's
// Root.Children, or nil for all. If the root is not a record, columns must be
// nil and the root is the one column. Each batch is valid until the next, and
// an error ends the sequence.
func (d *Decoder) Rows(ctx context.Context, f datafile.File, columns []int) iter.Seq2[*datafile.Batch, error] {
	return func(yield func(*datafile.Batch, error) bool) {
		if err := d.readRows(ctx, f, columns, yield); err != nil {
			yield(nil, err)
		}
	}
}

func (d *Decoder) readRows(ctx context.Context, f datafile.File, columns []int, yield func(*datafile.Batch, error) bool) error {
	stream, err := f.Open(ctx, 0)
	if err != nil {
		return err
	}
	defer stream.Close()
	l, err := d.open(stream, f.Size())
	if err != nil {
		return err
	}
	r := rowReader{blocks: blockReader{container: &d.container, decompressor: &d.decompressor}}
	if err := r.plan(l, columns); err != nil {
		return err
	}
	for {
		if err := r.fill(ctx); err != nil {
			return err
		}
		if r.batch.Rows == 0 || !yield(&r.batch, nil) {
			return nil
		}
	}
}

type rowReader struct {
	blocks    blockReader
	values    valueDecoder
	blockLeft int64 // rows

	root      *node
	rowWeight int64
	fields    []*node
	targets   []*datafile.Vector // by field; nil for one that is skipped
	batch     datafile.Batch
}

func (r *rowReader) plan(l *layout, columns []int) (err error) {
	r.root, r.rowWeight = l.root, l.root.weigh()
	switch {
	case r.rowWeight > datafile.MaxBlockBytes:
		return tooLarge("rows that can expand to %d bytes", r.rowWeight)
	case l.root.wire == wireRecord:
		r.fields = l.root.children
		if columns, err = l.schema.Select(columns); err != nil {
			return fmt.Errorf("avro: %w", err)
		}
	case columns != nil:
		return unsupported("columns of a file whose rows are not records")
	default:
		r.root, r.fields, columns = &node{}, []*node{l.root}, []int{0}
	}
	r.batch.Columns, r.targets = make([]datafile.Vector, len(columns)), make([]*datafile.Vector, len(r.fields))
	for i, position := range columns {
		r.batch.Columns[i] = newVector(r.fields[position].field)
		r.targets[position] = &r.batch.Columns[i]
	}
	return nil
}

func newVector(f *datafile.Field) datafile.Vector {
	v := datafile.Vector{Field: f}
	for _, child := range f.Children {
		v.Children = append(v.Children, newVector(child))
	}
	return v
}

// fill reads the next batch, which has no rows at the end of the file.
func (r *rowReader) fill(ctx context.Context) error {
	d := &r.values
	r.batch.Rows, d.weight = 0, 0
	for i := range r.batch.Columns {
		r.batch.Columns[i].Reset()
	}
	for r.batch.Rows < batchRows && d.weight < batchBytes {
		if r.blockLeft == 0 || r.batch.Rows == 0 {
			if err := r.loadBlock(ctx); err != nil {
				return err
			}
			if r.blockLeft == 0 {
				break
			}
		}
		if err := r.readRow(); err != nil {
			return err
		}
	}
	for i := range r.batch.Columns {
		padNulls(&r.batch.Columns[i])
	}
	return nil
}

// loadBlock moves on to a block with rows, unless the current one has some left
// or the file has ended.
func (r *rowReader) loadBlock(ctx context.Context) (err error) {
	d := &r.values
	for err = ctx.Err(); err == nil && r.blockLeft == 0; {
		if d.pos != len(d.data) {
			return corrupt("the block before byte %d holds more than its rows", r.blocks.pos)
		}
		if !r.blocks.more() {
			break
		}
		r.blockLeft, d.data, err = r.blocks.next()
		d.pos = 0
	}
	return err
}

func (r *rowReader) readRow() error {
	d := &r.values
	start := d.pos
	// Hive accepts a record in a union with null. A null row has null columns.
	null := false
	if branches := r.root.branches; branches != nil {
		i, ok := d.index(len(branches))
		null = !ok || branches[i] == nullBranch
	}
	for i, field := range r.fields {
		if null {
			appendNull(r.targets[i])
		} else if d.value(field, r.targets[i]); d.err != nil {
			return fmt.Errorf("column %s in the block before byte %d: %w", field.field.Name, r.blocks.pos, d.err)
		}
	}
	d.weight += r.rowWeight + int64(d.pos-start)
	r.blockLeft--
	r.batch.Rows++
	return d.err
}
