package parquet

import (
	"context"
	"fmt"
	"iter"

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
		r := &rowReader{footer: d, fetcher: fetcher{file: f}}
		err := r.open(ctx, columns)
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

type rowReader struct {
	footer     *Decoder
	fetcher    fetcher
	columns    []*columnReader
	assemblers []assembler
	batch      datafile.Batch

	nextGroup int
	fetched   int   // the row groups before this one need no more fetching
	groupLeft int64 // rows
}

func (r *rowReader) open(ctx context.Context, columns []int) error {
	f := r.fetcher.file
	tail := resize(r.footer.tail, int(min(f.Size(), tailBytes)))
	r.footer.tail = tail
	r.fetcher.tail = piece{f.Size() - int64(len(tail)), tail}
	if err := f.ReadAt(ctx, tail, r.fetcher.tail.start); err != nil {
		return err
	}
	if err := r.footer.load(ctx, f, tail); err != nil {
		return err
	}
	columns, err := r.footer.layout.schema.Select(columns)
	if err != nil {
		return fmt.Errorf("parquet: %w", err)
	}
	r.batch.Columns, r.assemblers = make([]datafile.Vector, len(columns)), make([]assembler, len(columns))
	for i, position := range columns {
		if r.assemblers[i], err = r.plan(r.footer.layout.root.children[position], &r.batch.Columns[i]); err != nil {
			return err
		}
	}
	return nil
}

// plan sets up the vector, readers and assembler of a node.
func (r *rowReader) plan(n *node, v *datafile.Vector) (a assembler, err error) {
	v.Field = n.field
	a = assembler{node: n, vector: v}
	switch {
	case n.column >= 0:
		a.levels = &columnReader{col: n, vector: v}
		a.levels.pages.file, a.levels.pages.decompressor = r.fetcher.file, &r.footer.decompressor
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
		w.size = max(fetchBytes/len(r.columns), minWindow)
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
