package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomInt(r *rand.Rand) int64 {
	return pick(r, 0, -1, math.MinInt64, math.MaxInt64, r.Int64N(600)-300, int64(r.Uint64()), int64(r.Uint64()))
}

func randomFloat(r *rand.Rand) float64 {
	return pick(r, math.NaN(), 0, math.Copysign(0, -1), math.Inf(-1), r.NormFloat64(), r.NormFloat64(), r.Float64())
}

func randomText(r *rand.Rand) string {
	return strings.Repeat(pick(r, "a", "é", "\U0010ffff"), pick(r, 0, 1, 2, 70)) + pick(r, "", "z", "ż", "\x00")
}

func decimalText(unscaled *big.Int) string {
	return new(big.Rat).SetFrac(unscaled, big.NewInt(100)).FloatString(2)
}

// leafTypes draw a value as parquet-go takes it, and as rowtest.Value gives it.
var leafTypes = []struct {
	node pq.Node
	draw func(*rand.Rand) (stored, want any)
}{
	{pq.Leaf(pq.BooleanType), func(r *rand.Rand) (any, any) { v := r.IntN(2) == 0; return v, v }},
	{pq.Int(32), func(r *rand.Rand) (any, any) { v := int32(randomInt(r)); return v, int64(v) }},
	{pq.Int(64), func(r *rand.Rand) (any, any) { v := randomInt(r); return v, v }},
	{pq.Uint(32), func(r *rand.Rand) (any, any) { v := uint32(randomInt(r)); return v, int64(v) }},
	{pq.Uint(64), func(r *rand.Rand) (any, any) { v := uint64(randomInt(r)); return v, v }},
	{pq.Leaf(pq.FloatType), func(r *rand.Rand) (any, any) { v := float32(randomFloat(r)); return v, float64(v) }},
	{pq.Leaf(pq.DoubleType), func(r *rand.Rand) (any, any) { v := randomFloat(r); return v, v }},
	{pq.String(), func(r *rand.Rand) (any, any) { v := randomText(r); return v, v }},
	{pq.Leaf(pq.ByteArrayType), func(r *rand.Rand) (any, any) { v := []byte(pick(r, "", "\xff") + randomText(r)); return v, v }},
	{pq.Date(), func(r *rand.Rand) (any, any) { v := int32(randomInt(r)); return v, int64(v) }},
	{pq.Timestamp(pq.Millisecond), func(r *rand.Rand) (any, any) { v := randomInt(r) / 1000; return v, time.UnixMilli(v).UTC() }},
	{pq.Timestamp(pq.Nanosecond), func(r *rand.Rand) (any, any) { v := randomInt(r); return v, time.Unix(0, v).UTC() }},
	{pq.Decimal(2, 18, pq.Int64Type), func(r *rand.Rand) (any, any) { v := randomInt(r) / 10; return v, decimalText(big.NewInt(v)) }},
	{pq.Decimal(2, 21, pq.FixedLenByteArrayType(9)), func(r *rand.Rand) (any, any) {
		v := binary.BigEndian.AppendUint64([]byte{pick[byte](r, 0, 1, 0xff, 0xfe)}, uint64(randomInt(r)))
		return [9]byte(v), decimalText(rowtest.TwosComplement(v))
	}},
}

// randomType is a schema node that draws its own values.
type randomType struct {
	node       pq.Node
	kind       datafile.Kind // Struct, List, Map, or Unknown for a leaf
	optional   bool
	nullChance float64
	children   []*randomType
	draw       func(*rand.Rand) (stored, want any)
	column     int
}

type generator struct {
	r       *rand.Rand
	columns [][]pq.Value // of the current row
}

func (g *generator) newType(depth int, optional bool) *randomType {
	t := &randomType{optional: optional, nullChance: pick(g.r, 0, 0.3, 0.3, 0.95)}
	child := func(optional bool) pq.Node {
		t.children = append(t.children, g.newType(depth+1, optional))
		return t.children[len(t.children)-1].node
	}
	switch choice := g.r.IntN(7); {
	case depth == 0, choice == 0 && depth < 4:
		group := pq.Group{}
		for i := range 1 + g.r.IntN(max(6-3*depth, 2)) {
			group[fmt.Sprint("c", i)] = child(g.r.IntN(4) > 0)
		}
		t.kind, t.node = datafile.Struct, group
	case choice == 1 && depth < 4:
		t.kind, t.node = datafile.List, pq.List(child(g.r.IntN(2) > 0))
	case choice == 2 && depth < 3:
		t.kind, t.node = datafile.Map, pq.Map(child(false), child(true))
	default:
		leaf := pick(g.r, leafTypes...)
		t.node, t.draw, t.column = pq.Encoded(leaf.node, g.encodingFor(leaf.node.Type().Kind())), leaf.draw, len(g.columns)
		g.columns = append(g.columns, nil)
	}
	if optional {
		t.node = pq.Optional(t.node)
	}
	return t
}

func (g *generator) encodingFor(kind pq.Kind) encoding.Encoding {
	special := map[pq.Kind][]encoding.Encoding{
		pq.Boolean:           {&pq.RLE},
		pq.Int32:             {&pq.DeltaBinaryPacked, &pq.ByteStreamSplit},
		pq.Int64:             {&pq.DeltaBinaryPacked, &pq.ByteStreamSplit},
		pq.Float:             {&pq.ByteStreamSplit},
		pq.Double:            {&pq.ByteStreamSplit},
		pq.ByteArray:         {&pq.DeltaByteArray, &pq.DeltaLengthByteArray},
		pq.FixedLenByteArray: {&pq.DeltaByteArray, &pq.ByteStreamSplit},
	}
	return pick(g.r, append(special[kind], &pq.Plain, &pq.RLEDictionary)...)
}

// value draws a value of t and adds it to the row, with the given levels.
func (g *generator) value(t *randomType, repetition, definition, lists int) any {
	if t.optional {
		if g.r.Float64() < t.nullChance {
			g.absent(t, repetition, definition)
			return nil
		}
		definition++
	}
	items := []any{}
	switch t.kind {
	case datafile.Unknown:
		stored, want := t.draw(g.r)
		g.columns[t.column] = append(g.columns[t.column], pq.ValueOf(stored).Level(repetition, definition, t.column))
		return want
	case datafile.Struct:
		return g.values(t.children, repetition, definition, lists)
	}
	for range g.r.IntN(4) {
		if entry := g.values(t.children, repetition, definition+1, lists+1); t.kind == datafile.Map {
			items = append(items, entry)
		} else {
			items = append(items, entry[0])
		}
		repetition = lists + 1
	}
	if len(items) == 0 {
		g.absent(t, repetition, definition)
	}
	return items
}

func (g *generator) values(types []*randomType, repetition, definition, lists int) (values []any) {
	for _, t := range types {
		values = append(values, g.value(t, repetition, definition, lists))
	}
	return values
}

func (g *generator) absent(t *randomType, repetition, definition int) {
	if t.kind == datafile.Unknown {
		g.columns[t.column] = append(g.columns[t.column], pq.NullValue().Level(repetition, definition, t.column))
	}
	for _, child := range t.children {
		g.absent(child, repetition, definition)
	}
}

func randomFile(t testing.TB, r *rand.Rand) (file *rowtest.File, rows [][]any) {
	return randomFiles(t, r)()
}

// randomFiles returns a maker of files that share a schema.
func randomFiles(t testing.TB, r *rand.Rand) func() (*rowtest.File, [][]any) {
	g := &generator{r: r}
	root := g.newType(0, false)
	return func() (*rowtest.File, [][]any) { return g.file(t, root) }
}

func (g *generator) file(t testing.TB, root *randomType) (file *rowtest.File, rows [][]any) {
	r := g.r
	var buffer bytes.Buffer
	w := pq.NewWriter(&buffer, pq.NewSchema("root", root.node), pq.DataPageVersion(pick(r, 1, 2)), pq.PageBufferSize(pick(r, 200, 1<<16)),
		pq.Compression(pick[compress.Codec](r, &pq.Uncompressed, &pq.Snappy, &pq.Lz4Raw)))
	for range 1 + r.IntN(4) {
		size := pick(r, 1, 2, 3, 9, 100)
		if r.IntN(100) == 0 {
			size = batchRows + 100
		}
		for range size {
			rows = append(rows, g.values(root.children, 0, 0, 0))
			var row pq.Row
			for i, column := range g.columns {
				row, g.columns[i] = append(row, column...), column[:0]
			}
			if _, err := w.WriteRows([]pq.Row{row}); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return &rowtest.File{Data: buffer.Bytes()}, rows
}

// withGaps drops statistics at random, and names a writer that is trusted in full.
func withGaps(t *testing.T, r *rand.Rand, file *rowtest.File) *rowtest.File {
	return editFooter(t, file, func(footer *testFooter) {
		footer.CreatedBy = currentArrow
		for _, group := range footer.Groups {
			for i := range group.Chunks {
				switch column := &group.Chunks[i].Column; r.IntN(15) {
				case 0:
					column.Stats = nil
				case 1:
					column.Stats = &testStats{Nulls: column.Stats.Nulls}
				case 2:
					column.Stats.Nulls = nil
				case 3:
					column.Stats.NaNs = nil
				case 4:
					column.Stats.Max = nil
				}
			}
		}
	})
}

func TestRandomFiles(t *testing.T) {
	var leaves, bounded, counted int
	var reused Decoder
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		file, want := randomFile(t, r)
		got, err := rowtest.Collect(reused.Rows(t.Context(), file, nil))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		// Text, unlike ==, tells the zeros apart and lets NaN equal itself.
		if want, got := fmt.Sprintln(want), fmt.Sprintln(got); want != got {
			t.Fatalf("seed %d (-want +got):\n%.2000s", seed, cmp.Diff(want, got))
		}
		for _, f := range []*rowtest.File{file, withGaps(t, r, file)} {
			footer := mustDecode(t, f)
			if err := rowtest.CheckStats(footer, new(Decoder).Rows(t.Context(), f, nil)); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, s := range footer.Columns {
				if leaves++; s.HasMin && s.HasMax {
					bounded++
				}
				if s.Nulls > 0 {
					counted++
				}
			}
		}
	}
	if bounded < leaves/5 || counted < leaves/10 {
		t.Errorf("of %d leaves, only %d had bounds and %d counted nulls", leaves, bounded, counted)
	}
}

func TestADecoderCarriesNothingFromFileToFile(t *testing.T) {
	reuses := 0
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 2))
		next, d := randomFiles(t, r), new(Decoder)
		for range 4 {
			before, _ := next()
			if r.IntN(2) == 0 {
				before.Data[4+r.IntN(len(before.Data)/2)] ^= 0xff
			}
			for range d.Rows(t.Context(), before, nil) {
				if r.IntN(3) == 0 {
					break
				}
			}
			file, want := next()
			earlier := d.rows
			got, err := rowtest.Collect(d.Rows(t.Context(), file, nil))
			if want, got := fmt.Sprintln(want), fmt.Sprintln(got); err != nil || want != got {
				t.Fatalf("seed %d: %v (-want +got):\n%.2000s", seed, err, cmp.Diff(want, got))
			}
			if d.rows == earlier {
				reuses++
			}
		}
	}
	if reuses < 100 {
		t.Errorf("only %d files went on with an earlier one's reader", reuses)
	}
}
