// Package judge decides whether Iceberg readers will see in a file the rows that
// Hive's readers see, and what a manifest may say about it. On the way it settles
// the table-wide choices that depend on the files: field ids, name aliases and
// the kind of each timestamp.
package judge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/icelift/icelift/iceberg/internal/manifest"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/finding"
)

// ErrRevised means that a file changed a table-wide choice on which earlier
// verdicts rested. Examine all files again with the same Judge, which remembers
// what it learned.
var ErrRevised = errors.New("a table-wide choice was revised")

// Options configures a Judge.
type Options struct {
	// Target is the Iceberg table that the files will join, or nil for a new one.
	Target *Target
	// Zone is the time zone in which the table is queried, or nil if not given.
	Zone *time.Location
	// Properties hold the metrics modes and the readers' settings.
	Properties map[string]string
	// Configurable means that the caller sets the properties that [Judge.Configure] asks for.
	Configurable bool
}

// Target is an existing table, whose ids and types are fixed.
type Target struct {
	Schema       *iceberg.Schema
	Mapping      iceberg.NameMapping
	Specs        []iceberg.PartitionSpec
	LastColumnID int
	// Follow makes the schema follow the source's, where Iceberg allows that.
	Follow bool
}

// Judge examines the files of one table. It is safe for concurrent use.
type Judge struct {
	source  *scan.Definition
	options Options
	root    *column
	keys    []*column
	// unpartitioned holds the keys that are plain columns in the target.
	unpartitioned map[*column]bool
	// lastNullKeys serves the next files too, which come by partition.
	lastNullKeys atomic.Pointer[nullKeys]

	mu       sync.RWMutex
	verdicts map[shape]*verdict
	// owners maps each field id seen in a file to its column, or to nil if the
	// table has no such column.
	owners map[int]*column
	lastID int
	// zone is the first writer's time zone seen.
	zone   string
	memory memory
}

// shape is all that a verdict depends on.
type shape struct {
	format datafile.Format
	schema string
	writer datafile.Writer
}

// verdict is what holds for every file of one shape.
type verdict struct {
	findings []finding.Finding
	bindings []binding
	checks   []check
	keyIDs   []int
	// narrow lists the Parquet columns that are ints in the table too.
	narrow []pair
	// limits are reported once for the table, if a file of this shape stays in place.
	limits  []finding.Finding
	inPlace atomic.Bool
}

// New prepares to judge the files of source. It returns a refusal if the schema
// itself cannot become an Iceberg schema.
func New(source *scan.Definition, options Options, report *finding.Report) (*Judge, error) {
	// A copy, so that the judge does not keep the whole source and its partitions alive.
	j := &Judge{source: new(*source), options: options, verdicts: map[shape]*verdict{}, owners: map[int]*column{}}
	j.define(report)
	j.adoptMappedIDs(report)
	if err := report.Err(); err != nil {
		return nil, err
	}
	if err := j.root.setMetricsModes(options.Properties); err != nil {
		report.Add(finding.Finding{Code: finding.InvalidSchema, Message: err.Error(), Next: "Correct the property."})
		return nil, report.Err()
	}
	j.chooseIDs()
	j.chooseTimestamps()
	return j, nil
}

// Entry is a file as a manifest will describe it. Its memory is reused.
type Entry struct {
	manifest.DataFile
	bounds []byte
}

// Examine reports what stands in the way of a file whose footer r has just read,
// and describes the file in entry, all but its partition.
func (j *Judge) Examine(ctx context.Context, r *scan.Reader, file scan.File, footer *datafile.Footer, report *finding.Report, entry *Entry) error {
	v, err := j.verdictFor(footer)
	if err != nil {
		return err
	}
	for _, f := range v.findings {
		report.AddFile(f, file.URI)
	}
	if err := runChecks(ctx, r, file, footer, v.checks, report); err != nil {
		return err
	}
	if !v.inPlace.Load() && !report.Blocked() {
		v.inPlace.Store(true)
	}
	j.describe(v, file, footer, entry)
	return nil
}

func (j *Judge) describe(v *verdict, file scan.File, footer *datafile.Footer, entry *Entry) {
	entry.Path, entry.Format = file.URI, string(footer.Format)
	entry.Rows, entry.Size, entry.Splits = footer.Rows, file.Size, footer.Splits
	entry.measure(footer, v.bindings)
	j.noteBloomFilters(footer, v.narrow)
	j.countNullKeys(entry, file.Partition, v.keyIDs)
}

func (j *Judge) verdictFor(footer *datafile.Footer) (*verdict, error) {
	key := shape{footer.Format, footer.Schema.Key, footer.Writer}
	j.mu.RLock()
	v := j.verdicts[key]
	j.mu.RUnlock()
	if v != nil {
		return v, nil
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	if v := j.verdicts[key]; v != nil {
		return v, nil
	}
	m := j.match(footer)
	j.learn(m)
	// The caller's partition spec rests on the ids even before the first verdict.
	if ids, timestamps := j.chooseIDs(), j.chooseTimestamps(); ids || timestamps && len(j.verdicts) > 0 {
		clear(j.verdicts)
		return nil, ErrRevised
	}
	v = j.rule(m)
	j.verdicts[key] = v
	return v, nil
}

// learn takes in what a new shape says about the table-wide choices.
func (j *Judge) learn(m *match) {
	if m.hasIDs {
		j.learnIDs(m)
	} else {
		m.learnNames()
	}
	for _, p := range m.pairs {
		if p.column.isTimestamp() && p.field.Kind == datafile.Timestamp {
			p.column.meanings |= j.meaningOf(p, m.footer)
		}
	}
	j.memory.learn(m)
}

func (j *Judge) rule(m *match) *verdict {
	v := &verdict{limits: readerLimits(m)}
	for _, p := range m.pairs {
		if code, message := j.compare(p, m.footer); code != "" {
			m.note(code, p.column, message)
			continue
		}
		if needsRowReader(p, m.footer) {
			j.avoidVectorization(p, m, v)
		}
		if p.column.primitive == (iceberg.Int32Type{}) && m.footer.Format == datafile.Parquet {
			v.narrow = append(v.narrow, p)
		}
		v.checks = append(v.checks, j.checksFor(p, m.footer)...)
		if b, ok := bind(p, m.footer); ok {
			v.bindings = append(v.bindings, b)
		}
	}
	for _, key := range j.keys {
		v.keyIDs = append(v.keyIDs, key.id)
	}
	j.checkAdvice(m)
	v.findings = m.findings
	return v
}

// Explain reports the table-wide choices.
func (j *Judge) Explain(report *finding.Report) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	j.explainIDs(report)
	for _, v := range j.verdicts {
		for _, limit := range v.limits {
			if v.inPlace.Load() {
				report.Add(limit)
			}
		}
	}
	j.root.walk(func(c *column) {
		c.explainAliases(report)
		c.explainFieldNames(report)
		j.explainTimestamp(c, report)
	})
}
