package iceberg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// holdings is the files whose rows a table has, in whatever form.
type holdings struct {
	// listed is in key order.
	listed []listedFile
	// rewritten holds the files that AddFiles rewrote.
	rewritten ledger
	departed
	// kept holds the files that left with a snapshot that has expired, which may have been a compaction.
	kept datedFiles
	// journaled holds the files that other operations rewrote, and superseded does after Finalize.
	journaled  ledger
	superseded map[fileKey]supersededFile
	// clusters holds the HDFS names under which the table has, or had, files.
	clusters map[string]bool
}

type listedFile struct {
	key  fileKey
	size int64
	// addedBy is when the table took the file or, once that snapshot has expired, a later time.
	addedBy int64
}

// readHoldings leaves out the files that were rewritten for the table's journal.
func (b *build) readHoldings(ctx context.Context) (h *holdings, err error) {
	h = &holdings{clusters: map[string]bool{}}
	if h.departed, err = b.job.departedFrom(ctx, b.base.Metadata, nil); err != nil {
		return nil, err
	}
	if h.kept, err = b.job.keptFiles(ctx, b.base.Metadata, b.start.manifests); err != nil {
		return nil, err
	}
	for _, folder := range append(listProperty(b.properties, borrowedProperty), b.location) {
		h.noteCluster(folder)
	}
	timeOf := commitTimes(b.base.Metadata)
	err = b.job.eachLiveFile(ctx, b.start.manifests, func(_ ice.ManifestFile, entry ice.ManifestEntry, key fileKey) {
		h.listed = append(h.listed, listedFile{key, entry.DataFile().FileSizeBytes(), timeOf(entry.SnapshotID())})
		h.noteCluster(entry.DataFile().FilePath())
	})
	slices.SortFunc(h.listed, func(a, b listedFile) int { return a.key.compare(b.key) })
	if err != nil {
		return nil, err
	}
	h.rewritten, err = b.readRewritten(ctx)
	return h, err
}

// readRewritten returns the files that AddFiles has rewritten into the table as it is now. The
// property names the newest ledger even after an engine has set the table back or emptied it.
// Each ledger has all before it, and is named after its snapshot.
func (b *build) readRewritten(ctx context.Context) (ledger, error) {
	uri, metadata := b.properties[rewrittenProperty], b.base.Metadata
	if uri == "" {
		return nil, nil
	}
	ancestors, cut := ancestorsOf(metadata)
	if i := slices.IndexFunc(ancestors, isEmpty); i >= 0 {
		ancestors, cut = ancestors[:i], false
	}
	stillCounts := func(uri string) bool {
		prefix, _, _ := strings.Cut(path.Base(uri), "-")
		id, _ := strconv.ParseInt(prefix, 10, 64)
		if s := metadata.SnapshotByID(id); cut && (s == nil || s.TimestampMs <= ancestors[len(ancestors)-1].TimestampMs) {
			return true // it may be an ancestor, even if a tag has kept it
		}
		return slices.ContainsFunc(ancestors, func(s *table.Snapshot) bool { return s.SnapshotID == id })
	}
	if !stillCounts(uri) {
		var largest storage.Object
		for object, err := range b.job.store.List(ctx, parentOf(uri), &storage.ListOptions{SkipFolder: func(string) bool { return true }}) {
			if err != nil {
				return nil, err
			}
			if strings.HasSuffix(object.URI, "-rewritten.bin") && object.Size > largest.Size && stillCounts(object.URI) {
				largest = object
			}
		}
		if uri = largest.URI; uri == "" {
			return nil, nil
		}
	}
	return b.job.readLedger(ctx, uri, 0)
}

// ancestorsOf returns the current snapshot and those before it. cut means that earlier ones have expired.
func ancestorsOf(metadata table.Metadata) (ancestors []*table.Snapshot, cut bool) {
	unseen := map[int64]*table.Snapshot{}
	for _, snapshot := range metadata.Snapshots() {
		unseen[snapshot.SnapshotID] = &snapshot
	}
	for snapshot := metadata.CurrentSnapshot(); snapshot != nil; snapshot = unseen[*snapshot.ParentSnapshotID] {
		delete(unseen, snapshot.SnapshotID)
		if ancestors = append(ancestors, snapshot); snapshot.ParentSnapshotID == nil {
			return ancestors, false
		}
	}
	return ancestors, len(ancestors) > 0
}

func isEmpty(snapshot *table.Snapshot) bool {
	total, known := summaryCount(snapshot, "total-data-files")
	return known && total == 0
}

// commitTimes returns a function that dates a snapshot. An expired one came before the oldest
// that is left of the current one's ancestors.
func commitTimes(metadata table.Metadata) func(snapshotID int64) int64 {
	times := map[int64]int64{}
	for _, snapshot := range metadata.Snapshots() {
		times[snapshot.SnapshotID] = snapshot.TimestampMs
	}
	ancestors, _ := ancestorsOf(metadata)
	return func(snapshotID int64) int64 {
		return cmp.Or(times[snapshotID], ancestors[len(ancestors)-1].TimestampMs)
	}
}

// addJournaled adds what readHoldings leaves out.
func (j *Job) addJournaled(ctx context.Context, t *catalog.Table, h *holdings) error {
	from, err := j.journalOf(ctx, t)
	if err != nil {
		return err
	}
	if from != nil && from.Rewriting != nil {
		known, err := j.ledgerOf(ctx, from)
		h.journaled = known.rewritten()
		return err
	}
	if t.Metadata.Properties()[finalizedProperty] == "" {
		return nil
	}
	superseded, err := readState[supersededList](ctx, j.store, supersededURI(t))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	h.superseded = map[fileKey]supersededFile{}
	for _, file := range superseded.Files {
		h.superseded[keyOf(file.URI)] = file
	}
	return nil
}

const addAgain = "Delete their partitions' rows through Iceberg, rename the files and add them again."

// A Hive overwrite gives new rows an old name, so a path that the table holds proves little.
var (
	resizedFiles = finding.Finding{
		Code: finding.DuplicateFiles, Message: "the table lists these paths with another size, so they were overwritten and its queries fail or misread them",
		Next: addAgain,
	}
	replacedFiles = finding.Finding{
		Code: finding.ReplacedFiles, Message: "these were written again after the table took them, so its statistics may make queries miss their rows",
		Next: addAgain + " " + finding.ReplacedFiles.Advice(),
	}
	reusedPaths = finding.Finding{
		Code: finding.ReusedPaths, Message: "an engine has taken these paths out of the table, and snapshot expiry would delete them even if it listed them again",
	}
	keptByRefs = finding.Finding{
		Code: finding.ReplacedFiles, Message: "a tag or a branch has these, and the snapshot that took them out of the table has expired, so their rows may be in other files",
		Next: "If they were compacted, allow replaced-files: they then count as duplicates. To add their rows again, rename them.",
	}
	replacedOriginals = finding.Finding{
		Code: finding.ReplacedFiles, Message: "these have the names of files that were rewritten into the table, and are other files",
		Next: "To add their rows, rename them. " + finding.ReplacedFiles.Advice(),
	}
)

// find reports whether the table has the rows of a file with this key. doubt is set if file
// may be a later one, or would not be safe in the table.
func (h *holdings) find(file scan.File, key fileKey) (held bool, doubt *finding.Finding) {
	if i, found := slices.BinarySearchFunc(h.listed, key, func(f listedFile, key fileKey) int { return f.key.compare(key) }); found {
		switch listed := h.listed[i]; {
		case listed.size != file.Size:
			doubt = &resizedFiles
		case listed.addedBy < file.Modified.UnixMilli():
			doubt = &replacedFiles
		}
		return true, doubt
	}
	same := false
	for _, originals := range []ledger{h.rewritten, h.journaled} {
		if i, found := originals.find(key); found {
			held, same = true, same || originals[i].version == recordOf(file).version
		}
	}
	if original, found := h.superseded[key]; found {
		held, same = true, same || original.Size == file.Size && original.Version == file.Version
	}
	if same = same || h.absorbed.has(file, key); held && !same {
		return true, &replacedOriginals
	}
	if !same && h.kept.has(file, key) {
		return true, &keptByRefs
	}
	if !same && h.expiring[key] {
		doubt = &reusedPaths
	}
	return same, doubt
}
