package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/iceberg/internal/datawriter"
	"github.com/icelift/icelift/iceberg/internal/judge"
	"github.com/icelift/icelift/iceberg/internal/rewrite"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/convert"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/scan/text"
	"github.com/icelift/icelift/storage"
)

// rewriting is the journal's part for a table with rewritten files.
type rewriting struct {
	// Recipe is set for a shadow table, in which every file is rewritten.
	Recipe *rewrite.Recipe `json:"recipe,omitempty"`
	// Layout is the partitioning and the order that were asked for.
	Layout string `json:"layout,omitempty"`
	// Folder holds the rewritten files, and nothing else.
	Folder     string `json:"folder"`
	BatchBytes int64  `json:"batch_bytes,omitempty"`
	// Outputs is the URI of the rewritten files' records. The version of each is the
	// number of the group of source files that it came from.
	Outputs string `json:"outputs"`
	Groups  int32  `json:"groups"`
	// Structure is a hash of the source's columns when those files were written.
	Structure string `json:"structure"`
	// Cluster is set if a cluster writes the files.
	Cluster *cluster `json:"cluster,omitempty"`

	// keep, if set, takes the place of a commit after each batch, for a table that no catalog has.
	keep func(context.Context) error
	// forDelta means that Delta's readers will read the files, and not Iceberg's.
	forDelta bool
}

func (r *rewriting) isShadow() bool { return r != nil && r.Recipe != nil }

func (r *rewriting) changedColumns() []string {
	if !r.isShadow() {
		return nil
	}
	return r.Recipe.Changed()
}

func (r *rewriting) folder() string {
	if r == nil {
		return ""
	}
	return r.Folder
}

// rewriteIfAsked lets a build rewrite the files that cannot go in place, if the request does.
func (j *Job) rewriteIfAsked(b *build) {
	if j.rewrite && b.rewriting == nil {
		b.rewriting = &rewriting{Folder: storage.Join(b.folder, "data")}
	}
}

// dataFolderOf returns a folder for our files among those that engines write.
func dataFolderOf(tableData, id string) string { return storage.Join(tableData, "icelift-"+id) }

func isDataFolderOf(folder, id string) bool { return strings.HasSuffix(folder, "/icelift-"+id) }

// judged returns the definition by which a source's files are judged.
func judged(source *scan.Source, r *rewriting) *scan.Definition {
	if r == nil {
		return &source.Definition
	}
	definition := &source.Definition
	if r.isShadow() {
		definition = r.Recipe.Kept(definition)
	}
	definition = rewrite.WithoutUnions(definition)
	if definition.Format == "" && !definition.Spark {
		definition.Format = datafile.ORC // like ORC, Hive's text holds wall-clock timestamps
	}
	return definition
}

// shadowDefinition returns the columns of a shadow table. The source's first file
// shows which of its timestamps are instants.
func (b *build) shadowDefinition(ctx context.Context, options judge.Options) (definition *scan.Definition, err error) {
	options.Target, options.Properties = nil, nil
	if b.keyJudge, err = judge.New(judged(b.source, b.rewriting), options, b.report); err != nil {
		return nil, b.refusal(b.report)
	}
	recipe := *b.rewriting.Recipe
	if b.rewriting.onCluster() {
		b.rewriting.Cluster.settleInstants(&recipe, b.source)
	} else if b.base == nil && b.source.Format != "" {
		if err := b.showFirstFile(ctx); err != nil {
			return nil, err
		}
	}
	recipe.LearnInstants(b.keyJudge.Schema())
	b.rewriting.Recipe = &recipe
	if definition, b.shadowKeys, err = recipe.Apply(&b.source.Definition); err == nil {
		return definition, nil
	}
	if b.base == nil {
		return nil, invalid("%w", err)
	}
	b.report.Addf(finding.SchemaMismatch, "%v", err)
	return nil, b.refusal(b.report)
}

func (b *build) showFirstFile(ctx context.Context) error {
	// With these allowed, no column is read for what the pass will look for anyway.
	ignored := finding.NewReport("", slices.DeleteFunc(finding.Codes(), func(code finding.Code) bool { return !code.Lasting() }))
	for file, err := range b.source.List(b.job.store, b.exclude, ignored).Files(ctx) {
		if err != nil || file.Partition.Text != nil {
			return err
		}
		shown := false
		// What is wrong with the file comes out in the pass.
		_ = b.job.pool.Borrow(ctx, func(r *scan.Reader) error {
			footer, err := r.Footer(ctx, file)
			if shown = err != nil || footer.Rows > 0; err != nil || !shown {
				return err
			}
			return b.keyJudge.Examine(ctx, r, file, footer, ignored, new(judge.Entry))
		})
		if shown {
			break
		}
	}
	return nil
}

// shadowLayout returns a shadow table's spec and order: the table's own, or for a new
// one the requested ones. It is partitioned like its source by default.
func (b *build) shadowLayout() (spec ice.PartitionSpec, order table.SortOrder, err error) {
	if b.base != nil {
		return b.base.Metadata.PartitionSpec(), b.base.Metadata.SortOrder(), nil
	}
	terms := b.partitionBy
	if terms == "" {
		var keys []string
		for _, key := range b.shadowKeys {
			keys = append(keys, "`"+strings.ReplaceAll(key, "`", "``")+"`")
		}
		terms = strings.Join(keys, ",")
	}
	spec, order = ice.NewPartitionSpec(), table.UnsortedSortOrder
	if terms != "" && !strings.EqualFold(terms, "none") {
		if spec, err = datawriter.ParseSpec(terms, b.judge.Schema()); err != nil {
			return spec, order, invalid("%w", err)
		}
		spec = judge.WithDistinctNames(spec, b.judge.Schema())
	}
	if b.sortBy != "" {
		if order, err = datawriter.ParseSortOrder(b.sortBy, b.judge.Schema()); err != nil {
			return spec, order, invalid("%w", err)
		}
	}
	return spec, order, nil
}

// keepsPartitions reports whether each source partition has output partitions of its
// own, so that nothing is gained by rewriting two together.
func (b *build) keepsPartitions() bool {
	if !b.rewriting.isShadow() {
		return true
	}
	schema, kept := b.judge.Schema(), 0
	for _, field := range b.spec.Fields() {
		name, _ := schema.FindColumnName(field.SourceID())
		if field.Transform.Equals(ice.IdentityTransform{}) && slices.Contains(b.shadowKeys, name) {
			kept++
		}
	}
	return kept == len(b.source.Keys)
}

// rowsOf prepares to read a source in the columns of schema.
func rowsOf(source *scan.Source, r *rewriting, keys *judge.Judge, schema *ice.Schema, options rewrite.Options) (*rewrite.Rows, error) {
	options.Recipe = r.Recipe
	options.KeyTypes, _ = keys.Keys()
	return rewrite.NewRows(&source.Definition, schema, options)
}

// explainRewrite turns an error of conversion into a finding, and reports whether it
// was one. uri may be empty.
func explainRewrite(err error, uri string, report *finding.Report) bool {
	f := finding.Finding{Message: err.Error()}
	switch {
	case errors.Is(err, convert.ErrZoneNeeded):
		f.Code = finding.TimeZoneNeeded
	case errors.Is(err, convert.ErrNanoseconds):
		f.Code = finding.Nanoseconds
	case errors.Is(err, convert.ErrLossy):
		f.Code = finding.LossyCast
	case errors.Is(err, convert.ErrIncompatible):
		f.Code = finding.Unconvertible
	case errors.Is(err, text.ErrUnsupported):
		f.Code = finding.UnsupportedFormat
	case errors.Is(err, datawriter.ErrNull):
		f.Code = finding.RequiredColumn
	default:
		return false
	}
	if uri == "" {
		report.Add(f)
	} else {
		report.AddFile(f, uri)
	}
	return true
}

// shape is what decides whether a file's columns can be converted.
type shape struct {
	format datafile.Format
	schema string
	writer datafile.Writer
}

// specimen is the first file seen of a shape.
type specimen struct {
	footer datafile.Footer
	uri    string
}

// needsRewrite judges a file that may be rewritten, and describes it in entry if it
// need not be.
func (p *pass) needsRewrite(ctx context.Context, r *scan.Reader, file scan.File, footer *datafile.Footer, entry *judge.Entry) (bool, error) {
	needed := p.rewriting.isShadow() || file.Shared
	if !needed {
		verdict := p.newReport()
		if err := p.judge.Examine(ctx, r, file, footer, verdict, entry); err != nil {
			return false, err
		}
		needed = verdict.Blocked()
		for _, f := range verdict.Findings() {
			switch {
			case f.Severity == finding.Blocker && f.Code.Rewritable():
				p.report.AddFile(finding.Finding{Code: finding.Rewritten, Column: f.Column, Message: fmt.Sprintf("%s: %s", string(f.Code), f.Message)}, file.URI)
			case f.Allowed:
				f.Severity = finding.Blocker // to be allowed again
				fallthrough
			case f.Severity == finding.Blocker || !needed:
				p.report.Add(f)
			}
		}
	}
	if needed {
		example := specimen{datafile.Footer{Format: footer.Format, Schema: footer.Schema, Writer: footer.Writer}, file.URI}
		p.shapes.LoadOrStore(shape{footer.Format, footer.Schema.Key, footer.Writer}, example)
	}
	return needed, nil
}

// checkOnlyCopies keeps a switched table's rewritten rows if their originals have gone: Finalize
// would delete what a sync takes out. An overwrite is no exception, since a partition that was
// cleared and then appended to looks the same, down to the files' names.
func (p *pass) checkOnlyCopies(pending []pendingFile) {
	if len(p.originals) == 0 {
		return
	}
	present := map[int]bool{}
	note := func(r record) {
		// Delta reuses no name, so there a new version is only a new deletion vector.
		if i, found := p.originals.find(r.key); found && (p.originals[i].version == r.version || p.source.Delta != nil) {
			present[i] = true
		}
	}
	for i, seen := range p.seen {
		if seen {
			note(p.content.ledger[i])
		}
	}
	for _, r := range p.fresh {
		note(r)
	}
	for _, file := range pending {
		note(recordOf(file.File))
	}
	keep := "finalize and allow late-files"
	if p.journal.Backup == "" {
		keep = "drop the Hive table without its data and finalize this one"
	}
	if lost := len(p.originals) - len(present); lost > 0 {
		p.report.Add(finding.Finding{
			Code: finding.MissingFiles, Message: fmt.Sprintf("%d files that were rewritten have been removed or replaced in the Hive table, so the table may be the only copy of their rows", lost),
			Next: "To keep the rows, " + keep + ". To take what the Hive table has now, as after an overwrite, allow missing-files.",
		})
	}
}

// staleOutputs returns the rewritten files that hold rows of a file that is gone or has
// changed. The other files of their groups have to be rewritten again.
func (p *pass) staleOutputs() (stale ledger) {
	c := &p.content
	groups := map[int32]bool{}
	for i, r := range c.ledger {
		if group, rewritten := r.group(); rewritten && !p.seen[i] {
			groups[group] = true
		}
	}
	if len(groups) == 0 {
		return nil
	}
	for i, r := range c.ledger {
		if group, rewritten := r.group(); rewritten && groups[group] && p.seen[i] {
			p.seen[i], p.incomplete = false, true
		}
	}
	c.outputs = slices.DeleteFunc(c.outputs, func(r record) bool {
		if groups[int32(r.version)] {
			stale = append(stale, r)
		}
		return groups[int32(r.version)]
	})
	return stale
}

// outdateRewrites makes every rewritten file count as replaced if the source's columns
// have changed: the same bytes may then show other values.
func (b *build) outdateRewrites() {
	structure := structureOf(b.source)
	if before := b.rewriting.Structure; before != "" && before != structure {
		for i, r := range b.start.ledger {
			if _, rewritten := r.group(); rewritten {
				b.start.ledger[i].version = 0
			}
		}
		b.content = b.start.clone()
	}
	b.rewriting.Structure = structure
}

const (
	defaultBatchBytes = 1 << 30
	// defaultFileBytes is below Iceberg's usual target, as a file is held in memory
	// until it is stored.
	defaultFileBytes = 128 << 20
)

func (b *build) batchBytes() int64 { return cmp.Or(b.rewriting.BatchBytes, defaultBatchBytes) }

func (b *build) fileBytes() int64 {
	return int64(max(1, ice.Properties(b.properties).GetInt("write.target-file-size-bytes", defaultFileBytes)))
}
