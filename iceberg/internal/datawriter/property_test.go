package datawriter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	gocmp "github.com/google/go-cmp/cmp"
	parquetgo "github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/icelift/icelift/iceberg/internal/manifest"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/parquet"
)

type memoryFile []byte

func (f memoryFile) Size() int64 { return int64(len(f)) }

func (f memoryFile) ReadAt(_ context.Context, p []byte, offset int64) error {
	_, err := bytes.NewReader(f).ReadAt(p, offset)
	return err
}

func (f memoryFile) Open(_ context.Context, offset int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(f[offset:])), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeFiles feeds a writer from so many goroutines, and returns its files.
func writeFiles(t testing.TB, config Config, feeders int, batches ...*datafile.Batch) []File {
	t.Helper()
	var mu sync.Mutex
	var files []File
	config.Emit = func(_ context.Context, f File) error {
		mu.Lock()
		defer mu.Unlock()
		f.Data = bytes.Clone(f.Data)
		files = append(files, f)
		return nil
	}
	w := must(New(config))
	// This context ends before Close, which must not harm the jobs that it began.
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(feeders)
	for _, batch := range batches {
		group.Go(func() error { return w.Write(ctx, batch) })
	}
	if err := errors.Join(group.Wait(), w.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	return files
}

// checkIdle makes sure that writers gave back all that they took.
func checkIdle(t *testing.T, b *Budget) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.buffered.Load() != 0 || b.held.Load() != 0 || len(b.writers) != 0 {
		t.Errorf("the budget still has %d bytes buffered, %d held and %d writers", b.buffered.Load(), b.held.Load(), len(b.writers))
	}
	for _, q := range []*quota{b.processors, b.encoding, b.mapped} {
		if !q.free.TryAcquire(q.size) {
			t.Fatal("a quota is still in use")
		}
		q.release(q.size)
	}
	if left, _ := os.ReadDir(b.folder); len(left) > 0 {
		t.Errorf("the spill folder still holds %v", left)
	}
	open, _ := os.ReadDir("/proc/self/fd")
	for _, fd := range open {
		if target, _ := os.Readlink("/proc/self/fd/" + fd.Name()); strings.HasPrefix(target, b.folder) {
			t.Errorf("%s is still open", target)
		}
	}
}

func (g *generator) transformFor(t iceberg.Type) iceberg.Transform {
	for {
		transform := pick[iceberg.Transform](g.Rand, iceberg.IdentityTransform{}, iceberg.IdentityTransform{}, iceberg.VoidTransform{},
			iceberg.BucketTransform{NumBuckets: 1 + g.IntN(7)}, iceberg.TruncateTransform{Width: 1 + g.IntN(10)},
			iceberg.YearTransform{}, iceberg.MonthTransform{}, iceberg.DayTransform{}, iceberg.HourTransform{})
		if transform.CanTransform(t) {
			return transform
		}
	}
}

func (g *generator) config(folder string) Config {
	fields := []iceberg.NestedField{g.named("id", iceberg.Int64Type{}, true)}
	for range 1 + g.IntN(6) {
		fields = append(fields, g.field(3))
	}
	config := Config{
		Schema:      iceberg.NewSchema(0, fields...),
		Budget:      NewBudget(pick[int64](g.Rand, 1, 1, 256<<10, 64<<20), folder),
		TargetBytes: pick[int64](g.Rand, 16<<10, 1<<30),
	}
	sources := slices.DeleteFunc(must(newLayout(config.Schema)).leaves[1:], func(n *node) bool { return n.repeated > 0 })
	var spec []iceberg.PartitionField
	var order []table.SortField
	for i := g.IntN(3); i > 0 && len(sources) > 0; i-- {
		source := pick(g.Rand, sources...)
		g.variety[source.id] = min(g.variety[source.id], 5)
		spec = append(spec, iceberg.PartitionField{
			SourceIDs: []int{source.id}, FieldID: 1000 + i, Name: fmt.Sprint("p", i), Transform: g.transformFor(source.typ),
		})
	}
	for i := g.IntN(4); i > 0 && len(sources) > 0; i-- {
		source := pick(g.Rand, sources...)
		order = append(order, table.SortField{
			SourceIDs: []int{source.id}, Transform: g.transformFor(source.typ),
			Direction: pick(g.Rand, table.SortASC, table.SortDESC), NullOrder: pick(g.Rand, table.NullsFirst, table.NullsLast),
		})
	}
	if config.Spec = iceberg.NewPartitionSpec(spec...); order != nil {
		config.Order = must(table.NewSortOrder(1, order))
	}
	return config
}

func TestRandomTablesReadBack(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			config := g.config(t.TempDir())
			var batches []*datafile.Batch
			var want []*row
			for range 1 + g.IntN(8) {
				batch := g.batch(config.Schema, len(want), pick(g.Rand, 0, 1, 50, 400, 900))
				for i := range batch.Rows {
					want = append(want, rowAt(config.Schema, batch, i))
				}
				batches = append(batches, batch)
			}
			checkFiles(t, config, writeFiles(t, config, 1+g.IntN(3), batches...), want)
			checkIdle(t, config.Budget)
		})
	}
}

// checkFiles makes sure that the files hold the rows, whose ids are their places.
func checkFiles(t *testing.T, config Config, files []File, want []*row) {
	t.Helper()
	want = slices.Clone(want)
	lastRows := map[string]*row{}
	for _, file := range files {
		partition := fmt.Sprintf("%#v", file.Partition)
		if lastRows[partition] != nil && config.TargetBytes == 1<<30 {
			t.Errorf("partition %s has a second file", file.Path)
		}
		var rows []*row
		for batch, err := range new(parquet.Decoder).Rows(t.Context(), memoryFile(file.Data), nil) {
			for i := range must(batch, err).Rows {
				got, id := rowAt(config.Schema, batch, i), batch.Columns[0].Ints[i]
				if want[id] == nil || !bytes.Equal(got.text, want[id].text) {
					t.Fatalf("row %d is doubled or wrong:\n got %s\nwant %v", id, got.text, want[id])
				}
				if tuple := partitionOf(config.Spec, got); !gocmp.Equal(tuple, file.Partition) {
					t.Fatalf("row %d is in partition %x, want %x of %s", id, file.Partition, tuple, config.Spec)
				}
				if last := lastRows[partition]; last != nil && compareRows(config.Order, last, got) > 0 {
					t.Fatalf("row %d is out of the order %s:\n%s\n%s", id, config.Order, last.text, got.text)
				}
				want[id], lastRows[partition], rows = nil, got, append(rows, got)
			}
		}
		if len(rows) == 0 || int64(len(rows)) != file.Rows {
			t.Fatalf("a file of %d rows claims %d", len(rows), file.Rows)
		}
		checkLeaves(t, config.Schema, file.Data, rows)
	}
	if id := slices.IndexFunc(want, func(r *row) bool { return r != nil }); id >= 0 {
		t.Fatalf("row %d is lost", id)
	}
}

func apply(transform iceberg.Transform, value iceberg.Literal) iceberg.Literal {
	if result := transform.Apply(iceberg.Optional[iceberg.Literal]{Val: value, Valid: value != nil}); result.Valid {
		return result.Val
	}
	return nil
}

func partitionOf(spec iceberg.PartitionSpec, r *row) manifest.Tuple {
	tuple := manifest.Tuple{}
	for _, field := range spec.Fields() {
		tuple = append(tuple, serialized(apply(field.Transform, r.leaves[field.SourceID()][0])))
	}
	return tuple
}

func compareRows(order table.SortOrder, a, b *row) int {
	for _, field := range order.Fields() {
		x, y := apply(field.Transform, a.leaves[field.SourceID()][0]), apply(field.Transform, b.leaves[field.SourceID()][0])
		result, reverse := compareBools(x != nil, y != nil), field.NullOrder == table.NullsLast
		if x != nil && y != nil {
			result, reverse = compareLiterals(x, y), field.Direction == table.SortDESC
		}
		if reverse {
			result = -result
		}
		if result != 0 {
			return result
		}
	}
	return 0
}

func compareBools(a, b bool) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }

func compareLiterals(a, b iceberg.Literal) int {
	if x, ok := floatOf(a); ok {
		if y, _ := floatOf(b); !isNaN(a) && !isNaN(b) {
			return cmp.Or(cmp.Compare(x, y), compareBools(math.Signbit(y), math.Signbit(x)))
		}
		return compareBools(isNaN(a), isNaN(b))
	}
	x, y := serialized(a), serialized(b)
	switch a := a.(type) {
	case iceberg.StringLiteral, iceberg.BinaryLiteral, iceberg.UUIDLiteral:
		return bytes.Compare(x, y)
	case iceberg.DecimalLiteral:
		return a.Val.Cmp(b.(iceberg.DecimalLiteral).Val)
	}
	return cmp.Compare(littleEndian(x), littleEndian(y))
}

func littleEndian(raw []byte) int64 {
	raw = bytes.Clone(raw)
	slices.Reverse(raw)
	v, _, _ := datafile.SplitDecimal(raw)
	return v
}

// checkLeaves reads each leaf again with parquet-go, and checks its statistics.
func checkLeaves(t *testing.T, schema *iceberg.Schema, data []byte, rows []*row) {
	t.Helper()
	var footer datafile.Footer
	if err := new(parquet.Decoder).Decode(t.Context(), memoryFile(data), data, &footer); err != nil || footer.Writer.Calendar != datafile.Proleptic {
		t.Fatalf("the footer gives writer %+v and error %v", footer.Writer, err)
	}
	file := must(parquetgo.OpenFile(bytes.NewReader(data), int64(len(data))))
	for i, leaf := range must(newLayout(schema)).leaves {
		var want []iceberg.Literal
		for _, r := range rows {
			want = append(want, r.leaves[leaf.id]...)
		}
		want = slices.DeleteFunc(want, func(v iceberg.Literal) bool { return v == nil })
		got, starts := readColumn(t, file, i, leaf.typ)
		if starts != len(rows) || !slices.EqualFunc(got, want, func(a, b iceberg.Literal) bool { return compareLiterals(a, b) == 0 }) {
			t.Fatalf("parquet-go reads %d rows of %s, want %d:\n got %v\nwant %v", starts, leaf.name, len(rows), got, want)
		}
		if leaf.repeated == 0 {
			checkStats(t, leaf, footer.Columns[i], want, len(rows))
		}
	}
}

func readColumn(t *testing.T, file *parquetgo.File, column int, typ iceberg.Type) (values []iceberg.Literal, rows int) {
	for _, group := range file.RowGroups() {
		reader := parquetgo.NewColumnChunkValueReader(group.ColumnChunks()[column])
		buf := make([]parquetgo.Value, 128)
		for done := false; !done; {
			n, err := reader.ReadValues(buf)
			if done = errors.Is(err, io.EOF); err != nil && !done {
				t.Fatal(err)
			}
			for _, v := range buf[:n] {
				if v.RepetitionLevel() == 0 {
					rows++
				}
				if v.IsNull() {
					continue
				}
				raw := v.AppendBytes([]byte{})
				if _, ok := typ.(iceberg.DecimalType); ok && v.Kind() != parquetgo.FixedLenByteArray {
					slices.Reverse(raw)
				}
				values = append(values, literalFrom(typ, raw))
			}
		}
		_ = reader.Close()
	}
	return values, rows
}

func literalFrom(typ iceberg.Type, raw []byte) iceberg.Literal {
	if _, ok := typ.(iceberg.FixedType); ok {
		return iceberg.BinaryLiteral(raw)
	}
	return must(iceberg.LiteralFromBytes(typ, raw))
}

func checkStats(t *testing.T, leaf *node, s datafile.Stats, values []iceberg.Literal, rows int) {
	t.Helper()
	numbers := slices.DeleteFunc(slices.Clone(values), isNaN)
	nans := int64(len(values) - len(numbers))
	if s.Nulls != int64(rows-len(values)) || leaf.kind == datafile.Float && s.NaNs != nans {
		t.Fatalf("%s has %d nulls and %d NaNs, want %d and %d", leaf.name, s.Nulls, s.NaNs, rows-len(values), nans)
	}
	if s.HasMin != s.HasMax || s.HasMin && len(numbers) == 0 || !s.HasMin && len(numbers) > 0 && nans == 0 {
		t.Fatalf("%s has %d values, and the bounds %+v", leaf.name, len(numbers), s)
	}
	if !s.HasMin {
		return
	}
	check := func(b datafile.Bound, extreme iceberg.Literal, outward int) {
		v := &datafile.Vector{Ints: []int64{b.Int}, Floats: []float64{b.Float}, Bytes: b.Bytes, Offsets: []int{0, len(b.Bytes)}}
		if leaf.kind == datafile.Decimal {
			low, high, _ := datafile.SplitDecimal(b.Bytes)
			v.Ints, v.Extra = []int64{low}, []int64{high}
		}
		bound := literalAt(leaf.typ, v, 0)
		f, isFloat := floatOf(extreme)
		mayWiden := len(serialized(extreme)) > maxBoundBytes || isFloat && f == 0 && b.Float == 0
		if order := compareLiterals(bound, extreme); order != 0 && (order != outward || !mayWiden) || leaf.kind == datafile.String && !utf8.Valid(b.Bytes) {
			t.Fatalf("%s has the bound %q for %q", leaf.name, bound, extreme)
		}
	}
	check(s.Min, slices.MinFunc(numbers, compareLiterals), -1)
	check(s.Max, slices.MaxFunc(numbers, compareLiterals), 1)
}

func TestTransformsAgreeWithIcebergGo(t *testing.T) {
	g := newGenerator(1)
	for _, typ := range primitives {
		schema := iceberg.NewSchema(0, g.named("id", iceberg.Int64Type{}, true), g.named("v", typ, false))
		g.variety[g.lastID] = math.MaxUint64
		l := must(newLayout(schema))
		for range 40 {
			transform, batch := g.transformFor(typ), g.batch(schema, 0, 100)
			if _, ok := transform.(iceberg.BucketTransform); ok {
				transform = iceberg.BucketTransform{NumBuckets: 1 + g.IntN(math.MaxInt32)}
			}
			spec := []term{must(l.newTerm(g.lastID, transform))}
			for i := range batch.Rows {
				value := literalAt(typ, &batch.Columns[1], i)
				got := must(tupleOf(spec, batch, i))
				if want := serialized(apply(transform, value)); !gocmp.Equal(got[0], want) {
					t.Fatalf("%s of the %s %v is %x, want %x", transform, typ, value, got[0], want)
				}
				must(pathOf(spec, got))
			}
		}
	}
}
