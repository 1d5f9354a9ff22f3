package iceberg

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/iceberg/internal/judge"
	"github.com/icelift/icelift/iceberg/internal/manifest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

// build is a table's next snapshot in the making. It is the one pipeline of all
// operations: they differ in what it starts from, and in how it is committed.
type build struct {
	job *Job
	// base is nil for a new table.
	base *catalog.Table
	// journal is nil where the table will not follow the source, as in AddFiles.
	journal *journal
	// follow makes the table's schema follow the source's.
	follow bool
	// admit, if set, picks the files to add, and no file is ever removed.
	admit func(scan.File, record, *finding.Report) bool

	name       metastore.Name
	tableUUID  string
	location   string
	version    int
	properties map[string]string
	// folder is where the build writes, under names that start with its snapshot id.
	folder     string
	snapshotID int64
	// exclude lists the folders that are never the source's.
	exclude []string

	// rewriting is nil where every file must go in place.
	rewriting *rewriting
	// partitionBy and sortBy are those requested for a new shadow table.
	partitionBy, sortBy string
	// checkpoints lets the build commit after each batch of rewritten files.
	checkpoints bool
	// originals holds the rewritten files of a source that is, or was, a backup, which people clear away.
	originals ledger

	source *scan.Source
	zone   *time.Location
	// judge holds the table's schema, and keyJudge reads the source's partition values.
	// They differ only for a shadow table, in which shadowKeys name the source's keys.
	judge, keyJudge *judge.Judge
	shadowKeys      []string
	spec            ice.PartitionSpec
	order           table.SortOrder
	arrangement     judge.Arrangement
	layout          *manifest.Layout
	report          *finding.Report

	// start is the content of base, and content what it has become.
	start, content content
	skipped        scan.Skipped
	// held is read for a table that AddFiles or others write.
	held *holdings
	// takenFrom holds the folders of the files that admit has picked.
	takenFrom map[string]bool
	// orphans are rewritten files that an interrupted run left.
	orphans []string
	// sealed is set once the build is.
	sealed *sealed

	// staking writes a new table's claim, which comes before all its other files.
	staking safego.Group

	mu sync.Mutex
	// written lists the files that the build has created, or begun to.
	written []string
	files   int
}

// content is the files of a snapshot, and how they differ from its parent's.
type content struct {
	manifests []ice.ManifestFile
	// ledger has the source's files, and outputs those that rewrites made of them.
	ledger, outputs ledger
	// homes are the paths of the manifests that the ledger's records point to.
	homes          []string
	added, removed Counts
	partitions     map[uint64]struct{}
	// oldest is when the first of the added files was written.
	oldest time.Time
	// rewritten counts source files, and written the added files made of them.
	rewritten, written Counts
	nulled             map[string]int64
	// dropped lists the outputs that were removed.
	dropped []string
	deletes deletes
	// level is the version of a Delta source that the content has all of, or nil.
	level *delta.Snapshot
}

func (c content) clone() content {
	return content{
		manifests: slices.Clone(c.manifests), ledger: slices.Clone(c.ledger), homes: slices.Clone(c.homes),
		outputs: slices.Clone(c.outputs), partitions: map[uint64]struct{}{}, nulled: map[string]int64{}, level: c.level,
	}
}

// unknownHome is the home of a file that others added. No manifest has the path "", so a removal
// searches the others' manifests.
func (c *content) unknownHome() int32 {
	if !slices.Contains(c.homes, "") {
		c.homes = append(c.homes, "")
	}
	return int32(slices.Index(c.homes, ""))
}

func newSnapshotID() int64 { return 1 + rand.Int64N(1<<63-1) }

// newTable starts the first snapshot of the job's table, over source. configure may
// turn rewriting on.
func (j *Job) newTable(ctx context.Context, source *scan.Source, location string, requested map[string]string, configure func(*build)) (*build, error) {
	b := &build{job: j, name: j.name, tableUUID: uuid.NewString(), location: location, follow: true, snapshotID: newSnapshotID()}
	b.folder, b.content = ownFolder(location, b.tableUUID), b.start.clone()
	b.version, b.properties = newProperties(source, requested, j.report)
	var err error
	if b.exclude, err = j.chooseFolders(ctx, source, location, b.properties); err != nil {
		return nil, err
	}
	b.journal = &journal{Version: stateVersion, TableUUID: b.tableUUID, Source: source.Entry.FullName().String(), Folders: b.exclude}
	b.adoptRequest()
	configure(b)
	if err := b.use(ctx, source); err != nil {
		return nil, err
	}
	if j.dryRun {
		return b, nil
	}
	if err := j.checkLocks(ctx); err != nil {
		return nil, err
	}
	if err := b.stakeAhead(ctx); err != nil {
		b.discard(ctx)
		return nil, err
	}
	return b, nil
}

// claim lists what a new table has outside our own folder.
func (b *build) claim() *claim {
	return b.job.newClaim(b.name, b.folder, []string{b.firstMetadataURI()}, b.rewriting)
}

func (b *build) firstMetadataURI() string {
	return storage.Join(catalog.MetadataFolder(b.location, b.properties), "00000-"+b.tableUUID+".metadata.json")
}

// extend starts the next snapshot of base. With a journal, it knows which source
// files the table already has.
func (j *Job) extend(ctx context.Context, base *catalog.Table, from *journal) (b *build, err error) {
	if err := checkWritePaths(base); err != nil {
		return nil, err
	}
	b = j.over(base, from)
	if b.start.manifests, err = j.manifestsOf(ctx, base.Metadata.CurrentSnapshot()); err != nil {
		return nil, err
	}
	if from != nil {
		b.start.homes = from.Manifests
		if b.start.ledger, err = j.ledgerOf(ctx, from); err != nil {
			return nil, err
		}
		if from.Rewriting != nil {
			if b.start.outputs, err = j.readLedger(ctx, from.Rewriting.Outputs, len(from.Manifests)); err != nil {
				return nil, err
			}
		}
	}
	b.content = b.start.clone()
	return b, nil
}

// over is extend without the content.
func (j *Job) over(base *catalog.Table, from *journal) *build {
	metadata := base.Metadata
	b := &build{
		job: j, base: base, name: base.Name, tableUUID: base.UUID, snapshotID: newSnapshotID(),
		location: strings.TrimRight(metadata.Location(), "/"), version: metadata.Version(), properties: map[string]string{},
	}
	maps.Copy(b.properties, metadata.Properties())
	b.folder, b.exclude = catalog.MetadataFolder(b.location, b.properties), foldersOf(base, from)
	if from != nil {
		b.journal, b.folder = new(*from), ownFolder(b.location, b.tableUUID)
		b.journal.Diverged = from.divergence(metadata) != ""
		b.adoptRequest()
		if from.Rewriting != nil {
			b.rewriting = new(*from.Rewriting)
		}
	}
	return b
}

// foldersOf lists the folders in which a table keeps, or kept, its own files.
func foldersOf(t *catalog.Table, from *journal) []string {
	location, properties := t.Metadata.Location(), t.Metadata.Properties()
	folders := []string{catalog.MetadataFolder(location, properties), catalog.DataFolder(location, properties)}
	if from != nil {
		folders = append(folders, from.Folders...)
	}
	return folders
}

// adoptRequest joins the request's allowances and time zone with the journal's.
func (b *build) adoptRequest() {
	for _, code := range b.job.allow {
		if code.Lasting() && !slices.Contains(b.journal.Allow, code) {
			b.journal.Allow = append(slices.Clone(b.journal.Allow), code)
		}
	}
	if b.job.zone != nil {
		b.journal.TimeZone = b.job.zone.String()
	}
}

func (b *build) newReport() *finding.Report {
	allow := b.job.allow
	if b.journal != nil {
		allow = slices.Concat(allow, b.journal.Allow)
	}
	return finding.NewReport(b.name.String(), allow)
}

// use takes a fresh reading of the source. If its definition changed, the work so
// far is dropped.
func (b *build) use(ctx context.Context, source *scan.Source) error {
	if b.source != nil && !reflect.DeepEqual(b.source.Definition, source.Definition) {
		if b.base == nil && source.Location != b.source.Location {
			return fmt.Errorf("%w: its location moved", errStartOver)
		}
		b.judge, b.report, b.content = nil, nil, b.start.clone()
	}
	if b.source = source; b.journal != nil {
		b.journal.Delta, b.journal.source = source.Delta != nil, source
	}
	if b.report == nil {
		b.report = b.newReport()
	}
	if b.follow {
		return b.appoint(ctx)
	}
	return nil
}

// refusal passes a report's findings on to the job, and returns its blockers.
func (b *build) refusal(report *finding.Report) error {
	b.job.report.Merge(report)
	return report.Err()
}

// newURI names a file that the build is about to write.
func (b *build) newURI(kind, extension string) string { return b.newURIIn(b.folder, kind, extension) }

func (b *build) newURIIn(folder, kind, extension string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files++
	uri := storage.Join(folder, fmt.Sprintf("%d-%d-%s.%s", b.snapshotID, b.files, kind, extension))
	b.written = append(b.written, uri)
	return uri
}

// write is the build's only way to storage. In a dry run it is a sink.
func (b *build) write(ctx context.Context, uri string, data []byte) error {
	if b.job.dryRun {
		return nil
	}
	if err := b.staking.Wait(); err != nil {
		return err
	}
	return b.fence().Create(ctx, uri, data)
}

// publish hands the build's files over: from now on, something may refer to them.
// It returns them, to be taken back if that turns out not to be so.
func (b *build) publish() []string {
	written := b.written
	b.written = nil
	return written
}

// discard deletes what the build wrote and did not publish.
func (b *build) discard(ctx context.Context) {
	if b.job.dryRun || len(b.written) == 0 {
		return
	}
	_ = b.staking.Wait() // the claim must not land after it was cleared
	b.job.tidy(ctx, func(ctx context.Context) error {
		if b.base == nil {
			return b.job.clear(ctx, b.fence(), b.claim())
		}
		return b.deleteOwn(ctx, b.written)
	})
	b.written = nil
}

func (b *build) deleteOwn(ctx context.Context, uris []string) error {
	return deleteOwn(ctx, b.fence(), uris, b.folder, b.rewriting.folder())
}
