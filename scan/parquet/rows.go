package parquet

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/icelift/icelift/scan/datafile"
)

const (
	tailBytes  = 16 << 10
	batchRows  = 4096
	batchBytes = 8 << 20 // an aim, for wide rows
	// headerSlack covers the dictionary page header that shortChunks leaves out.
	headerSlack = 100
)

// Rows streams the rows of f. columns are positions in the schema's
// Root.Children, or nil for all; only their bytes are read. Each batch is valid
// until the next, and an error ends the sequence.
//
// A leaf of kind Unknown yields its plain bytes.
func (d *Decoder) Rows(ctx context.Context, f datafile.File, columns []int) iter.Seq2[*datafile.Batch, error] {
	return func(yield func(*datafile.Batch, error) bool) {
		r, err := d.openRows(ctx, f, columns)
		for more := true; more && err == nil; {
			if more, err = r.next(ctx); more && err == nil {
				more = yield(&r.batch, nil)
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// rowReader reads some columns of the files of one layout.
type rowReader struct {
	footer    *Decoder
	layout    *layout
	positions []int
	// largest is the size of the largest file so far, for which the buffers have grown.
	largest int64

	fetcher    fetcher
	columns    []*columnReader
	assemblers []assembler
	batch      datafile.Batch

	nextGroup int
	fetched   int   // the row groups before this one need no more fetching
	groupLeft int64 // rows
}

// openRows goes on with the last file's reader if that fits, as with one more row group.
func (d *Decoder) openRows(ctx context.Context, f datafile.File, columns []int) (*rowReader, error) {
	d.tail = resize(d.tail, int(min(f.Size(), tailBytes)))
	tail := piece{f.Size() - int64(len(d.tail)), d.tail}
	if err := f.ReadAt(ctx, tail.data, tail.start); err != nil {
		return nil, err
	}
	if err := d.load(ctx, f, tail.data); err != nil {
		return nil, err
	}
	columns, err := d.layout.schema.Select(columns)
	if err != nil {
		return nil, fmt.Errorf("parquet: %w", err)
	}
	// Callers budget memory by a file's size, so a small file must not hold a large one's buffers.
	if r := d.rows; r == nil || r.layout != d.layout || !slices.Equal(r.positions, columns) || r.largest > 2*f.Size() {
		if d.rows, err = d.newRowReader(columns); err != nil {
			return nil, err
		}
	}
	r := d.rows
	r.fetcher = fetcher{file: f, tail: tail, buffer: r.fetcher.buffer}
	r.largest, r.nextGroup, r.fetched, r.groupLeft = max(r.largest, f.Size()), 0, 0, 0
	return r, nil
}

func (d *Decoder) newRowReader(columns []int) (_ *rowReader, err error) {
	r := &rowReader{footer: d, layout: d.layout, positions: slices.Clone(columns)}
	r.batch.Columns, r.assemblers = make([]datafile.Vector, len(columns)), make([]assembler, len(columns))
	for i, position := range columns {
		if r.assemblers[i], err = r.plan(d.layout.root.children[position], &r.batch.Columns[i]); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// plan sets up the vector, readers and assembler of a node.
func (r *rowReader) plan(n *node, v *datafile.Vector) (a assembler, err error) {
	v.Field = n.field
	a = assembler{node: n, vector: v}
	switch {
	case n.column >= 0:
		a.levels = &columnReader{col: n, vector: v}
		a.levels.pages.decompressor = &r.footer.decompressor
		r.columns = append(r.columns, a.levels)
	case len(n.children) > 0:
		v.Children, a.children = make([]datafile.Vector, len(n.children)), make([]assembler, len(n.children))
		for i, child := range n.children {
			if a.children[i], err = r.plan(child, &v.Children[i]); err != nil {
				return a, err
			}
		}
		a.levels = a.children[0].levels
	case n.field.Kind != datafile.Null:
		return a, unsupported("group %s has no columns", n.path)
	}
	return a, nil
}

// next fills the batch, and reports whether there was one.
func (r *rowReader) next(ctx context.Context) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	for r.groupLeft == 0 {
		if r.nextGroup == len(r.footer.meta.groups) {
			return false, nil
		}
		if err := r.startGroup(ctx); err != nil {
			return false, err
		}
	}
	rowBytes := int64(1)
	for _, c := range r.columns {
		size, err := c.rowBytes(ctx)
		if err != nil {
			return false, r.inColumn(c, err)
		}
		rowBytes += min(size, batchBytes)
	}
	rows := min(r.groupLeft, batchRows, max(batchBytes/rowBytes, 1))
	r.batch.Rows, r.groupLeft = int(rows), r.groupLeft-rows
	for i := range r.batch.Columns {
		r.batch.Columns[i].Reset()
	}
	for _, c := range r.columns {
		err := c.read(ctx, r.batch.Rows)
		if err == nil && r.groupLeft == 0 && (c.pageLeft > 0 || c.chunkLeft > 0) {
			err = corrupt("it has more rows than its row group")
		}
		if err != nil {
			return false, r.inColumn(c, err)
		}
	}
	for i := range r.assemblers {
		if err := r.assemblers[i].assemble(); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *rowReader) inColumn(c *columnReader, err error) error {
	return fmt.Errorf("column %s of row group %d: %w", c.col.path, r.nextGroup-1, err)
}

func (r *rowReader) startGroup(ctx context.Context) error {
	g := r.nextGroup
	r.nextGroup++
	if r.groupLeft = r.footer.meta.groups[g].rows; r.groupLeft == 0 {
		return nil
	}
	if g >= r.fetched {
		if err := r.fetchFrom(ctx, g); err != nil {
			return err
		}
	}
	for _, c := range r.columns {
		w, e := &c.pages.window, r.extent(g, c)
		w.file, w.size = r.fetcher.file, max(fetchBytes/len(r.columns), minWindow)
		if w.data, w.unread = r.fetcher.find(e), e; w.data != nil {
			w.unread = extent{}
		}
		c.startChunk(r.footer.chunk(g, c.col.column), r.groupLeft)
	}
	return nil
}

// fetchFrom reads ahead as many whole row groups as fit in fetchBytes. If not
// even one does, it reads that one's small chunks, and the rest come through
// their windows.
func (r *rowReader) fetchFrom(ctx context.Context, first int) error {
	var wanted []extent
	var total int64
	groups := r.footer.meta.groups
	for r.fetched = first; r.fetched < len(groups) && total <= fetchBytes; r.fetched++ {
		if groups[r.fetched].rows == 0 {
			continue
		}
		for _, c := range r.columns {
			total += r.footer.chunk(r.fetched, c.col.column).size + maxGap
		}
		if total > fetchBytes && r.fetched > first {
			break
		}
		for _, c := range r.columns {
			if e := r.extent(r.fetched, c); total <= fetchBytes || e.end-e.start <= int64(fetchBytes/len(r.columns)) {
				wanted = append(wanted, e)
			}
		}
	}
	return r.fetcher.fetch(ctx, wanted)
}

func (r *rowReader) extent(group int, c *columnReader) extent {
	k := r.footer.chunk(group, c.col.column)
	e := extent{k.start, k.start + k.size}
	if r.footer.library.has(shortChunks) {
		e.end = min(e.end+headerSlack, r.fetcher.file.Size())
	}
	return e
}
