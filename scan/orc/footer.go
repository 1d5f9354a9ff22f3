// Package orc reads the footers and the rows of ORC files, versions 0.11 and
// 0.12, as the format's specification and its Java reader define them.
//
// Errors wrap datafile.ErrCorrupt, ErrEncrypted, ErrUnsupported or ErrTooLarge,
// or else the error of the file's storage.
//
// It is exported for the other packages of icelift, and is not for programs to rely on.
package orc

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/icelift/icelift/scan/datafile"
)

// Decoder reads footers and rows, of one file at a time. The zero value is ready. Keep one
// for each goroutine and use it for many files: for a footer, it allocates only if it has not
// met the schema, the writer or the size.
type Decoder struct {
	inflater inflater
	schemas  datafile.SchemaCache[schema]
	names    libraryNames

	// What the last file held.
	schema  *schema
	stripes []stripe
	writer  writer
	stats   [][]byte

	stored, plain, types, bounds []byte
}

// stripe locates a run of rows that is stored by column.
type stripe struct {
	offset, indexLength, dataLength, footerLength int64
	rows                                          int64
}

func (s *stripe) footerOffset() int64 { return s.offset + s.indexLength + s.dataLength }
func (s *stripe) end() int64          { return s.footerOffset() + s.footerLength }

// Decode fills out from the footer of f. The caller has already read tail, the
// last 16 KB of the file or all of it; Decode reads once more if the footer is
// longer, and for the timestamps of writers before Hive 2.
// The bytes of the bounds are valid until tail changes or the next call.
//
// Writer.Zone stays empty, because ORC records zones by stripe. The bounds of a
// timestamp are on the clock of the values that Rows returns.
func (d *Decoder) Decode(ctx context.Context, f datafile.File, tail []byte, out *datafile.Footer) error {
	*out = datafile.Footer{Format: datafile.ORC, Columns: out.Columns[:0], Splits: out.Splits[:0]}
	rows, err := d.load(ctx, f, tail)
	if err != nil {
		return err
	}
	out.Rows, out.Schema = rows, d.schema.public
	out.Writer = d.writer.describe(&d.names, d.schema.hasIDs)
	var end int64
	for _, s := range d.stripes {
		if s.offset < end {
			out.Splits = out.Splits[:0]
			break
		}
		out.Splits, end = append(out.Splits, s.offset), s.end()
	}
	d.fillStats(out)
	if d.schema.hasClock && d.writer.javaBefore(fixedHive4243) && !d.writer.isTrino() && len(d.stripes) > 0 {
		out.Writer.ZoneMissing, err = d.lacksZone(ctx, f, &d.stripes[len(d.stripes)-1])
	}
	return err
}

// lacksZone reads a stripe's footer, to see whether it names the writer's time zone.
func (d *Decoder) lacksZone(ctx context.Context, f datafile.File, s *stripe) (bool, error) {
	if s.footerLength > datafile.MaxFooterBytes {
		return false, failure(datafile.ErrTooLarge, "stripe footer of %d bytes", s.footerLength)
	}
	stored := make([]byte, s.footerLength)
	if err := f.ReadAt(ctx, stored, s.footerOffset()); err != nil {
		return false, fmt.Errorf("read ORC stripe footer: %w", err)
	}
	footer, err := d.inflater.footer(new([]byte), stored)
	for m := (message{rest: footer}); m.next(); {
		if m.num == 3 && len(m.data) > 0 { // writerTimezone
			return false, nil
		}
	}
	return true, err
}

// load parses the file's tail into d, and returns the number of rows.
func (d *Decoder) load(ctx context.Context, f datafile.File, tail []byte) (int64, error) {
	size := f.Size()
	d.stripes, d.stats, d.types, d.writer = d.stripes[:0], d.stats[:0], d.types[:0], writer{}
	if size == 0 || size == int64(len(magic)) && string(tail) == magic {
		// Hive leaves these for buckets without rows.
		d.writer.empty = true
		return d.parseFooter(nil, size)
	}
	ps, ok := parsePostscript(tail)
	if !ok {
		return 0, corrupt("postscript is missing: the file is cut short or still being written")
	}
	if err := ps.check(size); err != nil {
		return 0, err
	}
	d.inflater.reset(&ps)
	d.writer.version, d.writer.compression = ps.writerVersion, ps.compression

	stored, length := tail[:len(tail)-ps.length], int(ps.footerLength)
	if missing := length - len(stored); missing > 0 {
		d.stored = slices.Grow(d.stored[:0], length)[:missing]
		if err := f.ReadAt(ctx, d.stored, size-int64(ps.length+length)); err != nil {
			return 0, fmt.Errorf("read ORC footer: %w", err)
		}
		stored = append(d.stored, stored...)
	}
	footer, err := d.inflater.footer(&d.plain, stored[len(stored)-length:])
	if err != nil {
		return 0, err
	}
	return d.parseFooter(footer, size-int64(ps.length+length))
}

// parseFooter parses a Footer message that starts at offset.
func (d *Decoder) parseFooter(footer []byte, offset int64) (rows int64, err error) {
	var claimedRows uint64
	room := offset
	m := message{rest: footer}
	for field := m.rest; m.next(); field = m.rest {
		switch m.num {
		case 3: // stripes
			s, ok := parseStripe(m.data, offset)
			if room -= s.end() - s.offset; !ok || room < 0 || s.rows > math.MaxInt64-rows {
				return 0, corrupt("stripe %d does not fit in the file", len(d.stripes))
			}
			if s.rows > 0 {
				d.stripes, rows = append(d.stripes, s), rows+s.rows
			}
		case 4: // types
			d.types = append(d.types, field[:len(field)-len(m.rest)]...)
		case 5: // metadata
			d.writer.noteMetadata(m.data)
		case 6: // numberOfRows
			claimedRows = m.value
		case 7: // statistics
			if len(d.stats) <= datafile.MaxFields {
				d.stats = append(d.stats, m.data)
			}
		case 9: // writer
			d.writer.id = m.value
		case 10: // encryption
			if hasVariants(m.data) {
				return 0, failure(datafile.ErrEncrypted, "file has encrypted columns")
			}
		case 11: // calendar
			d.writer.calendar = m.value
		case 12: // softwareVersion
			d.writer.software = m.data
		}
	}
	switch {
	case m.bad:
		return 0, corrupt("footer is malformed")
	case claimedRows != uint64(rows):
		return 0, corrupt("footer counts %d rows, and its stripes %d", claimedRows, rows)
	case len(d.types) == 0 && !d.writer.empty:
		return 0, corrupt("footer has no types")
	}
	d.schema, err = d.schemas.Get(d.types, parseSchema)
	return rows, err
}

// parseStripe parses a StripeInformation that must end by limit.
func parseStripe(b []byte, limit int64) (s stripe, ok bool) {
	m := message{rest: b}
	for m.next() {
		// Nothing real is this long, and sums of such values cannot overflow.
		if m.num <= 5 && m.value >= 1<<60 {
			return stripe{}, false
		}
		switch v := int64(m.value); m.num {
		case 1:
			s.offset = v
		case 2:
			s.indexLength = v
		case 3:
			s.dataLength = v
		case 4:
			s.footerLength = v
		case 5:
			s.rows = v
		}
	}
	return s, !m.bad && s.end() <= limit && (s.rows == 0 || s.footerLength > 0)
}

func hasVariants(encryption []byte) bool {
	for m := (message{rest: encryption}); m.next(); {
		if m.num == 3 {
			return true
		}
	}
	return false
}
