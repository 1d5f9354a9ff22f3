// Package parquet reads Parquet files: from the footer, the schema, the writer
// and the statistics that can be trusted; from the pages, the rows.
//
// Errors about a file's contents wrap those of package datafile.
//
// It is exported for the other packages of icelift, and is not for programs to rely on.
package parquet

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/codec"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length and the magic
	// maxKeptFooter stops one huge footer from swelling a decoder for good.
	maxKeptFooter = 4 << 20
)

// Parquet's compression codecs.
const (
	codecNone = iota
	codecSnappy
	codecGzip
	codecLZO
	codecBrotli
	codecHadoopLZ4
	codecZstd
	codecRawLZ4
)

// codecs lists first those that fewest readers support: a file that mixes
// codecs is described by the first that it uses.
var codecs = [...]struct {
	id   int
	name string
}{
	{codecLZO, "lzo"}, {codecBrotli, "brotli"}, {codecRawLZ4, "lz4_raw"}, {codecHadoopLZ4, "lz4"},
	{codecZstd, "zstd"}, {codecGzip, "gzip"}, {codecSnappy, "snappy"}, {codecNone, "none"},
}

// Decoder decodes footers and rows, of one file at a time.
// The zero value is ready. Give each goroutine its own and reuse it: for a footer, it
// allocates only if the schema or the writer is new to it.
type Decoder struct {
	meta        metadata
	layouts     datafile.SchemaCache[layout]
	layout      *layout
	library     library
	codec       string
	rleBooleans bool

	footer   []byte // holds a footer that is longer than the tail
	decimals []byte // holds the bounds of decimals that are stored as integers

	// These serve Rows.
	tail         []byte
	decompressor codec.Decoder
	rows         *rowReader
}

// Decode fills out from the footer of f. tail is the last bytes of the file;
// Decode reads from f only if the footer is longer, and then once. The bounds
// in out are valid until tail changes or d is used again.
func (d *Decoder) Decode(ctx context.Context, f datafile.File, tail []byte, out *datafile.Footer) error {
	if err := d.load(ctx, f, tail); err != nil {
		return err
	}
	out.Format = datafile.Parquet
	out.Schema = d.layout.schema
	out.Writer = d.library.writer
	out.Writer.Codec, out.Writer.RLEBooleans = d.codec, d.rleBooleans
	d.meta.marks.Apply(&out.Writer)
	out.Rows = 0
	for _, group := range d.meta.groups {
		out.Rows += group.rows
	}
	out.Splits = d.appendSplits(out.Splits[:0])
	out.Columns = d.appendStats(out.Columns[:0])
	return nil
}

// load parses and checks the footer.
func (d *Decoder) load(ctx context.Context, f datafile.File, tail []byte) error {
	if cap(d.footer) > maxKeptFooter {
		d.footer, d.meta = nil, metadata{}
	}
	footer, err := d.locate(ctx, f, tail)
	if err != nil {
		return err
	}
	var lastSchema []byte
	if d.layout != nil {
		lastSchema = d.layout.encoded
	}
	if err := d.meta.parse(footer, lastSchema); err != nil {
		return err
	}
	if d.layout, err = d.layouts.Get(d.meta.schema, parseLayout); err != nil {
		return err
	}
	if d.library.writer.Library != string(d.meta.createdBy) {
		d.library = identify(string(d.meta.createdBy))
	}
	return d.check(f.Size() - trailerBytes - int64(len(footer)))
}

// locate returns the footer's bytes.
func (d *Decoder) locate(ctx context.Context, f datafile.File, tail []byte) ([]byte, error) {
	size := f.Size()
	if len(tail) < trailerBytes || size < int64(len(magic)+trailerBytes) {
		return nil, corrupt("%d bytes are too few for a footer", len(tail))
	}
	tail, trailer := tail[:len(tail)-trailerBytes], tail[len(tail)-trailerBytes:]
	switch string(trailer[4:]) {
	case magic:
	case encryptedMagic:
		return nil, errEncrypted
	default:
		return nil, corrupt("it does not end in %s: it was cut short or is still being written", magic)
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch {
	case length > size-int64(len(magic)+trailerBytes):
		return nil, corrupt("a footer of %d bytes in a file of %d", length, size)
	case length > datafile.MaxFooterBytes:
		return nil, tooLarge("a footer of %d bytes", length)
	case length <= int64(len(tail)):
		return tail[len(tail)-int(length):], nil
	}
	d.footer = resize(d.footer, int(length))
	missing := len(d.footer) - len(tail)
	copy(d.footer[missing:], tail)
	return d.footer, f.ReadAt(ctx, d.footer[:missing], size-trailerBytes-length)
}

// check holds the row groups against the schema and the file's size, and names
// the codec.
func (d *Decoder) check(dataEnd int64) error {
	columns := d.layout.columns
	var rows int64
	var used uint
	d.rleBooleans = false
	for g, group := range d.meta.groups {
		if group.chunks != len(columns) {
			return corrupt("row group %d has %d columns and the schema %d", g, group.chunks, len(columns))
		}
		if group.rows > math.MaxInt64-rows {
			return corrupt("the row count overflows")
		}
		rows += group.rows
		for i, col := range columns {
			k := d.chunk(g, i)
			switch {
			case k.physical != col.physical:
				return corrupt("column %s has another type in row group %d", col.path, g)
			case k.size > dataEnd, group.rows > 0 && (k.start < int64(len(magic)) || k.start > dataEnd-k.size):
				return corrupt("column %s of row group %d lies outside the file's data", col.path, g)
			case k.values < group.rows:
				return corrupt("column %s has %d values for the %d rows of row group %d", col.path, k.values, group.rows, g)
			case k.codec >= len(codecs):
				return unsupported("compression codec %d in column %s", k.codec, col.path)
			case k.encodings>>(encodingStreamSplit+1) != 0:
				return unsupported("encoding %d in column %s", bits.Len32(k.encodings)-1, col.path)
			}
			used |= 1 << k.codec
			// Levels are always listed as RLE, so only the lack of PLAIN tells.
			d.rleBooleans = d.rleBooleans || k.physical == typeBoolean && k.encodings != 0 && k.encodings&(1<<encodingPlain) == 0
		}
	}
	for _, codec := range codecs {
		if d.codec = codec.name; used&(1<<codec.id) != 0 {
			break
		}
	}
	return nil
}

func (d *Decoder) chunk(group, column int) *chunk {
	return &d.meta.chunks[group*len(d.layout.columns)+column]
}

// appendSplits appends where each row group starts, or nothing if they overlap
// or are out of order.
func (d *Decoder) appendSplits(splits []int64) []int64 {
	var previousEnd int64
	for g, group := range d.meta.groups {
		if group.rows == 0 || group.chunks == 0 {
			continue
		}
		start := d.chunk(g, 0).start
		if start < previousEnd {
			return splits[:0]
		}
		previousEnd = start + 1
		for i := range group.chunks {
			k := d.chunk(g, i)
			if k.start < start {
				return splits[:0]
			}
			previousEnd = max(previousEnd, k.start+k.size)
		}
		splits = append(splits, start)
	}
	return splits
}

// resize returns a slice of length n, with unspecified contents.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
