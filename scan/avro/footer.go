// Package avro reads Avro container files: their schema, writer, row count and
// rows. Avro keeps no statistics.
//
// Errors about a file's contents wrap those of package datafile.
//
// It is exported for the other packages of icelift, and is not for programs to rely on.
package avro

import (
	"bytes"
	"context"
	"io"
	"math"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/codec"
)

// Decoder reads Avro files, one at a time. The zero value is ready. Give each goroutine
// its own and reuse it: it parses each schema once.
type Decoder struct {
	container    container
	layouts      datafile.SchemaCache[layout]
	whole        bytes.Reader
	decompressor codec.Decoder
}

// Decode fills out from the header of f and the headers of its blocks, which it
// does not decompress. tail is the last bytes of the file: unless that is all of
// it, Decode streams the file once.
func (d *Decoder) Decode(ctx context.Context, f datafile.File, tail []byte, out *datafile.Footer) error {
	d.whole.Reset(tail)
	var source io.Reader = &d.whole
	if int64(len(tail)) != f.Size() {
		stream, err := f.Open(ctx, 0)
		if err != nil {
			return err
		}
		defer stream.Close()
		source = stream
	}
	c := &d.container
	l, err := d.open(source, f.Size())
	if err != nil {
		return err
	}
	rows, err := countRows(ctx, c)
	if err != nil {
		return err
	}
	*out = datafile.Footer{
		Format: datafile.Avro, Rows: rows, Schema: l.schema, Writer: datafile.Writer{Codec: c.codec},
		Columns: out.Columns[:0], Splits: out.Splits[:0],
	}
	c.marks.Apply(&out.Writer)
	out.Writer.Int96Calendar = datafile.UnknownCalendar // Avro has no INT96
	return nil
}

// open reads a file's header.
func (d *Decoder) open(source io.Reader, size int64) (*layout, error) {
	if err := d.container.open(source, size); err != nil {
		return nil, err
	}
	return d.layouts.Get(d.container.schema, parseLayout)
}

func countRows(ctx context.Context, c *container) (total int64, err error) {
	for sawEmpty := false; c.more(); {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		rows, size, err := c.blockHeader()
		if err != nil {
			return 0, err
		}
		if rows > math.MaxInt64-total {
			return 0, corrupt("the row count overflows")
		}
		if sawEmpty && rows > 0 {
			return 0, unsupported("rows after an empty block, where Hive and Spark stop reading and Trino does not")
		}
		total, sawEmpty = total+rows, rows == 0
		if err := c.discard(size); err != nil {
			return 0, err
		}
		if err := c.endBlock(); err != nil {
			return 0, err
		}
	}
	return total, nil
}
