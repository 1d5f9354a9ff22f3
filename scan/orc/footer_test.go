package orc

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

func TestSchema(t *testing.T) {
	withID := func(typ pb, id string) pb { return typ.sub(7, pb{}.text(1, "iceberg.id").text(2, id)) }
	f := testFile{types: []pb{
		typeOf(kindStruct, 1, 4, 6, 8), withID(typeOf(kindMap, 2, 3), "7"), typeOf(kindVarchar).num(4, 20), decimalOf(9, 2),
		typeOf(kindList, 5), withID(typeOf(kindInstant), "0"), typeOf(kindUnion, 7), typeOf(kindDecimal), typeOf(99),
	}}
	type fields = []*datafile.Field
	want := fields{
		{Name: "a", ID: 7, HasID: true, Kind: datafile.Map, Stored: "map", Leaf: -1, Children: fields{
			{Name: "key", Kind: datafile.String, Length: 20, Stored: "varchar(20)"},
			{Name: "value", Kind: datafile.Decimal, Precision: 9, Scale: 2, Stored: "decimal(9,2)", Leaf: 1},
		}},
		{Name: "b", Kind: datafile.List, Stored: "array", Leaf: -1, Children: fields{{
			Name: "element", HasID: true, Kind: datafile.Timestamp, Unit: datafile.Nanos, Instant: true,
			Stored: "timestamp with local time zone", Leaf: 2,
		}}},
		{Name: "c", Kind: datafile.Union, Stored: "uniontype", Leaf: -1, Children: fields{
			{Name: "field0", Kind: datafile.Decimal, Scale: 18, Stored: "decimal", Leaf: 3},
		}},
		{Name: "d", Kind: datafile.Unknown, Stored: "type 99", Leaf: 4},
	}
	footer := decode(t, f.build())
	if diff := cmp.Diff(want, footer.Schema.Root.Children); diff != "" {
		t.Error(diff)
	}
	if footer.Writer.Engine != datafile.Iceberg {
		t.Errorf("engine is %v, want Iceberg", footer.Writer.Engine)
	}
}

func TestKeyIgnoresSpelling(t *testing.T) {
	key := func(typ pb) string { return decode(t, oneColumn(typ, 0, nil).build()).Schema.Key }
	// C++ writes a length, a precision and a scale for every type.
	if key(typeOf(kindInt)) != key(typeOf(kindInt).num(4, 0).num(5, 0).num(6, 0)) {
		t.Error("one schema has two keys")
	}
	if key(decimalOf(9, 2)) == key(decimalOf(9, 3)) {
		t.Error("two schemas have one key")
	}
}

func TestWriter(t *testing.T) {
	const spark = "org.apache.spark.version"
	labelled := func(o origin, calendar uint64) origin { return origin{o.footer.num(11, calendar), o.postscript} }
	tests := []struct {
		by       origin
		engine   datafile.Engine
		calendar datafile.Calendar
		library  string
	}{
		{origin{}, datafile.UnknownEngine, datafile.Hybrid, "ORC Java (writer version 0)"},
		{javaVersion(4).marked("hive.acid.stats"), datafile.Hive, datafile.Hybrid, "ORC Java (writer version 4)"},
		{javaVersion(7), datafile.UnknownEngine, datafile.UnknownCalendar, "ORC Java (writer version 7)"},
		{javaVersion(6).marked(spark), datafile.Spark, datafile.Hybrid, "ORC Java (writer version 6)"},
		{labelled(java, calendarHybrid), datafile.UnknownEngine, datafile.Hybrid, "ORC Java (writer version 9)"},
		{labelled(java.marked(spark), calendarProleptic), datafile.Spark, datafile.Proleptic, "ORC Java (writer version 9)"},
		{cpp, datafile.UnknownEngine, datafile.Proleptic, "ORC C++ 2.1.0 (writer version 6)"},
		{trino6, datafile.Trino, datafile.Proleptic, "Trino (writer version 6)"},
		{oldPresto, datafile.Trino, datafile.Proleptic, "ORC Java (writer version 4)"},
		{writtenBy(77, 6), datafile.UnknownEngine, datafile.UnknownCalendar, "ORC writer 77 (writer version 6)"},
	}
	for _, tt := range tests {
		f := oneColumn(typeOf(kindInt), 0, nil)
		f.origin = tt.by
		want := datafile.Writer{Engine: tt.engine, Calendar: tt.calendar, Library: tt.library, Codec: "none"}
		if got := decode(t, f.build()).Writer; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestEmptyFiles(t *testing.T) {
	for name, f := range map[string]*rowtest.File{
		"no bytes":     {},
		"magic alone":  {Data: []byte(magic)},
		"empty struct": testFile{types: []pb{typeOf(kindStruct)}}.build(),
	} {
		footer := decode(t, f)
		if footer.Rows != 0 || footer.Schema.Root.Kind != datafile.Struct || footer.Schema.Leaves != 0 {
			t.Errorf("%s: got %+v", name, footer)
		}
		if rows, err := rowtest.Collect(new(Decoder).Rows(t.Context(), f, nil)); len(rows) != 0 || err != nil {
			t.Errorf("%s: got %v, %v", name, rows, err)
		}
	}
}

func TestHasMagic(t *testing.T) {
	current := oneColumn(typeOf(kindInt), 5, nil).build().Data
	// Hive 0.11 ends its postscript before the magic.
	magicField := len(pb{}.text(8000, magic))
	old := append(slices.Clone(current[:len(current)-1-magicField]), current[len(current)-1]-byte(magicField))
	if !HasMagic(current) {
		t.Error("no magic in a current file")
	}
	for _, tail := range []string{string(old), "", magic, "PAR1", "name\nORC\n", strings.Repeat("an ORC\n", 9)} {
		if HasMagic([]byte(tail)) {
			t.Errorf("magic in %q", tail)
		}
	}
	if rows := decode(t, &rowtest.File{Data: old}).Rows; rows != 5 {
		t.Errorf("the old file has %d rows, want 5", rows)
	}
}

func TestBadFooters(t *testing.T) {
	with := func(footer, postscript pb) *rowtest.File {
		f := oneColumn(typeOf(kindInt), 5, nil)
		f.origin = origin{footer, postscript}
		return f.build()
	}
	typed := func(types ...pb) *rowtest.File { return testFile{types: types}.build() }
	var deep []pb
	for i := range uint64(datafile.MaxNesting + 1) {
		deep = append(deep, typeOf(kindList, i+1))
	}
	wide := []pb{typeOf(kindStruct)}
	for i := range uint64(datafile.MaxFields + 1) {
		wide[0] = append(wide[0], pb{}.num(2, i+1).text(3, "a")...)
		wide = append(wide, typeOf(kindInt))
	}
	whole := with(nil, nil).Data
	tests := []struct {
		name string
		file *rowtest.File
		want error
	}{
		{"encrypted", with(pb{}.sub(10, pb{}.sub(3, pb{}.num(1, 1))), nil), datafile.ErrEncrypted},
		{"version 2", with(nil, pb{}.sub(4, []byte{2, 0})), datafile.ErrUnsupported},
		{"version 0.13", with(nil, pb{}.num(4, 0).num(4, 13)), datafile.ErrUnsupported},
		{"new codec", with(nil, pb{}.num(2, 7)), datafile.ErrUnsupported},
		{"wrong codec", with(nil, pb{}.num(2, 1)), datafile.ErrCorrupt},
		{"cut short", &rowtest.File{Data: whole[:len(whole)-5]}, datafile.ErrCorrupt},
		{"footer longer than the file", with(nil, pb{}.num(1, 1<<63)), datafile.ErrCorrupt},
		{"malformed footer", with(pb{0xff}, nil), datafile.ErrCorrupt},
		{"rows disagree", with(pb{}.num(6, 6), nil), datafile.ErrCorrupt},
		{"stripe outside the file", with(pb{}.sub(3, pb{}.num(1, 999).num(4, 1).num(5, 1)).num(6, 6), nil), datafile.ErrCorrupt},
		{"no types", typed(), datafile.ErrCorrupt},
		{"missing type", typed(typeOf(kindStruct, 1)), datafile.ErrCorrupt},
		{"cycle", typed(typeOf(kindStruct, 1), typeOf(kindList, 0)), datafile.ErrCorrupt},
		{"map without values", typed(typeOf(kindMap, 1), typeOf(kindInt)), datafile.ErrCorrupt},
		{"decimal(39,0)", typed(decimalOf(39, 0)), datafile.ErrCorrupt},
		{"bad id", typed(typeOf(kindInt).sub(7, pb{}.text(1, "iceberg.id").text(2, "x"))), datafile.ErrCorrupt},
		{"deep", typed(append(deep, typeOf(kindInt))...), datafile.ErrTooLarge},
		{"wide", typed(wide...), datafile.ErrTooLarge},
	}
	var d Decoder
	for _, tt := range tests {
		if err := d.Decode(t.Context(), tt.file, tt.file.Tail(), new(datafile.Footer)); !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, err, tt.want)
		}
	}
}

func TestLongFooterTakesOneRead(t *testing.T) {
	for padding, want := range map[int]int{100: 0, rowtest.TailBytes: 1, 40 * rowtest.TailBytes: 1} {
		spec := oneColumn(typeOf(kindInt), 5, nil)
		spec.origin = java.marked(strings.Repeat("x", padding))
		f := spec.build()
		if rows := decode(t, f).Rows; rows != 5 || f.Reads != want {
			t.Errorf("padding %d: %d rows in %d reads, want 5 in %d", padding, rows, f.Reads, want)
		}
	}
}

func TestSplits(t *testing.T) {
	stripeAt := func(offset uint64) pb { return pb{}.sub(3, pb{}.num(1, offset).num(4, 2).num(5, 1)) }
	for second, want := range map[uint64][]int64{60: {3, 60}, 4: nil} {
		// Stripes that overlap leave the splits in doubt.
		spec := oneColumn(typeOf(kindInt), 0, map[uint64][]byte{streamData: make([]byte, 10)})
		spec.footer = append(stripeAt(3), stripeAt(second)...).num(6, 2)
		f := spec.build()
		f.Data = slices.Insert(f.Data, 3, make([]byte, 100)...)
		if got := decode(t, f).Splits; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestReusedDecoder(t *testing.T) {
	var d Decoder
	var footer datafile.Footer
	files := fixtures(t)
	schemas := map[string]*datafile.Schema{}
	for range 2 {
		for name, f := range files {
			if err := d.Decode(t.Context(), f, f.Tail(), &footer); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(decode(t, f), &footer); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			if first, ok := schemas[name]; ok && first != footer.Schema {
				t.Errorf("%s: the schema was parsed again", name)
			}
			schemas[name] = footer.Schema
		}
	}
	ctx := t.Context()
	for name, f := range files {
		if n := testing.AllocsPerRun(10, func() { _ = d.Decode(ctx, f, f.Tail(), &footer) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestOldTimestampsMayLackTheirZone(t *testing.T) {
	for _, test := range []struct {
		kind typeKind
		zone string
		want bool
	}{{kindTimestamp, "", true}, {kindTimestamp, "US/Pacific", false}, {kindDate, "", false}} {
		f := oneColumn(typeOf(test.kind), 1, nil)
		f.origin, f.zone = javaVersion(fixedHive8732), test.zone
		file, footer := f.build(), &datafile.Footer{}
		if err := new(Decoder).Decode(t.Context(), file, file.Tail(), footer); err != nil || footer.Writer.ZoneMissing != test.want {
			t.Errorf("%+v: got %+v, %v", test, footer.Writer, err)
		}
	}
}
