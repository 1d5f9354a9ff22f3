package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/datawriter"
	"github.com/icelift/icelift/iceberg/internal/deltaplan"
	"github.com/icelift/icelift/iceberg/upgrade"
	"github.com/icelift/icelift/iceberg/verify"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// natively gives the target a log, reads that back, and registers it. Each step finds what an
// earlier run has done of it.
func (u *upgrading) natively(ctx context.Context, s *upgradeSource) (err error) {
	switch {
	case u.step.InPlace && s.isDelta:
		u.out.Route, u.out.Location = ByRegister, s.location
	case u.step.InPlace:
		u.out.Route, u.out.Location = ByConvert, s.location
	case s.isDelta:
		u.out.Route = ByClone
	default:
		u.out.Route = ByRewrite
	}
	if err := u.checkNativeTarget(s); err != nil {
		return err
	}
	if u.out.Route == ByRegister {
		return u.conclude(ctx, s, nil, nil, true)
	}
	commit, err := u.firstCommit(s)
	if err != nil {
		return err
	}
	if u.step.InPlace && s.log != nil {
		return u.conclude(ctx, s, nil, commit, true)
	}
	var files *scan.Source
	if !s.isDelta {
		if files, err = u.resolveFiles(ctx, s); err != nil {
			return err
		}
	}
	claim, written, err := u.claimTarget(ctx, s, files)
	if err == nil && !written && !s.isDelta && !u.dryRun {
		commit.Metadata.Configuration[sourceFilesProperty], err = u.hashSource(ctx, s, files)
	}
	switch {
	case err != nil || written:
	case u.out.Route == ByClone:
		err = u.clone(ctx, s, commit)
	case u.out.Route == ByRewrite:
		err = u.rewriteRows(ctx, s, files, commit, claim)
	default:
		err = u.convert(ctx, s, files, commit)
	}
	if err = u.explainDelta(err); errors.Is(err, finding.ErrRefused) && claim != nil && claim.fresh && !u.committed && !u.out.Managed {
		u.removeScaffolding(ctx)
	}
	if err != nil {
		return err
	}
	if u.dryRun && !written {
		u.warnOfSharing()
		return u.reportLog(s, commit.Metadata)
	}
	return u.conclude(ctx, s, files, commit, written)
}

// checkNativeTarget refuses, before anything is copied, what the catalog would at the end.
func (u *upgrading) checkNativeTarget(s *upgradeSource) error {
	if u.taken != nil && u.taken.Type != unity.External {
		u.report.Add(finding.Finding{
			Code: finding.NameTaken, Message: fmt.Sprintf("%s is %s, and to replace it would delete its data", u.step.Target, u.taken.Type),
			Next: "Drop it yourself, or take the SQL route (--sql), whose replacement keeps the history.",
		})
	} else if u.taken != nil && u.out.Managed {
		u.report.Add(finding.Finding{
			Code: finding.NameTaken, Message: fmt.Sprintf("%s exists, and the catalog makes room for a managed table only under a free name", u.step.Target),
			Next: "Give new_location, or drop that table first.",
		})
	}
	if _, err := deltaplan.Location(u.out.Location); err != nil && !u.out.Managed {
		u.report.Addf(finding.UnityTarget, "%v", err)
	}
	if u.out.Route == ByRegister && (u.step.TableComment != "" || len(u.step.TblProperties) > 0) {
		u.report.Add(finding.Finding{
			Code: finding.DeltaProperty, Message: "a Delta table that stays in place keeps its log as it is, so table_comment and tblproperties cannot apply",
			Next: "Leave them out, and set them afterwards with ALTER TABLE.",
		})
	}
	// To drop the old entry is the usual last step, and no finalize comes before it.
	if u.step.InPlace && dropDeletes(s.entry) {
		u.report.Addf(finding.ManagedSource, "dropping or renaming %s would delete or move the files of %s", u.name, u.step.Target)
	}
	if err := u.report.Err(); err != nil || u.step.InPlace {
		return err
	}
	return u.checkApart(s.location)
}

// firstCommit returns the new table's version 0, but for its files.
func (u *upgrading) firstCommit(s *upgradeSource) (commit *delta.Commit, err error) {
	asked := map[string]string{}
	switch u.out.Route {
	case ByClone:
		if commit, err = s.log.Clone(); err != nil {
			return nil, u.explainDelta(err)
		}
		maps.DeleteFunc(commit.Metadata.Configuration, func(key, _ string) bool {
			_, kept := s.target.Properties[key]
			return !kept && !delta.IsTableState(key)
		})
		asked[sourceVersionProperty] = strconv.FormatInt(s.log.Version, 10)
	case ByConvert:
		commit = delta.NewCommit("CONVERT")
	default:
		commit = delta.NewCommit("CREATE TABLE AS SELECT")
	}
	if !s.isDelta {
		commit.Metadata.PartitionColumns = s.target.PartitionBy
		maps.Copy(asked, s.target.Properties)
		maps.Copy(asked, deltaplan.Needs(s.target.Columns))
		if u.zone != nil {
			asked[timeZoneProperty] = u.zone.String()
		}
	}
	maps.Copy(asked, u.step.TblProperties)
	asked[upgradedFromProperty], asked[upgradeRouteProperty] = u.out.Source, string(u.out.Route)
	for _, key := range slices.Sorted(maps.Keys(asked)) {
		if err := commit.Set(key, asked[key]); err != nil {
			u.report.Addf(finding.DeltaProperty, "%v", err)
		}
	}
	commit.Metadata.Description = s.target.Comment
	if s.isDelta {
		// A clone's schema stays byte for byte, unless its columns need ids.
		mode := commit.Metadata.Configuration[delta.MappingProperty]
		if mode == s.log.Metadata.Configuration[delta.MappingProperty] {
			return commit, u.report.Err()
		}
		if strings.Contains(commit.Metadata.SchemaString, `"sqlType"`) {
			u.report.Addf(finding.DeltaProperty, "icelift cannot set %s on a table with a user-defined type", delta.MappingProperty)
		}
	}
	return commit, cmp.Or(u.report.Err(), deltaplan.Store(s.target.Columns, commit))
}

// tally counts a file of the new table.
func (c *Counts) tally(f *delta.File) {
	rows, counted := f.StoredRows()
	if counted && f.DeletionVector != nil {
		rows -= f.DeletionVector.Cardinality
	}
	c.add(Counts{1, rows, f.Size})
}

// commitLog writes version 0 once files has ended, and only if there is none.
func (u *upgrading) commitLog(ctx context.Context, commit *delta.Commit, files func(add func(delta.File) error) error) error {
	u.out.Counts = Counts{}
	fill := func(w io.Writer) error {
		return commit.Write(w, func(add func(delta.File) error) error {
			return files(func(f delta.File) error {
				u.out.tally(&f)
				return add(f)
			})
		})
	}
	if u.dryRun {
		return fill(io.Discard)
	}
	return u.budget.Spool(ctx, datawriter.UnknownSize, fill, func(data []byte) error {
		u.announce(Committing, Counts{})
		// Version 0 may have been cleaned out of a log.
		exists, err := delta.HasLog(ctx, u.store, u.out.Location)
		if err == nil && !exists {
			u.options.Logger.InfoContext(ctx, "committing the Delta log", "table", u.step.Target, "location", u.out.Location)
			err = u.target().Create(ctx, delta.FirstCommitURI(u.out.Location), data)
		}
		if exists || errors.Is(err, fs.ErrExist) {
			return conflict("someone else has just written a Delta log at %s", u.out.Location)
		}
		u.committed = u.committed || err == nil
		return err
	})
}

// conclude takes the table from its log, as a reader will, into the catalog. wanted is what
// this run wrote, or would have; it is nil for a Delta table that stays in place.
func (u *upgrading) conclude(ctx context.Context, s *upgradeSource, files *scan.Source, wanted *delta.Commit, earlier bool) error {
	u.announce(Verifying, Counts{})
	log, err := delta.Read(ctx, u.store, u.out.Location, &delta.Options{Earlier: s.log, MapURI: u.Config.MapURI})
	if err != nil {
		return fmt.Errorf("the new table's log does not read back: %w", err)
	}
	configuration := log.Metadata.Configuration
	if u.out.Route != ByRegister && configuration[upgradedFromProperty] != u.out.Source {
		return u.report.Refuse(finding.OverlappingLocation, "%s holds another Delta table", u.out.Location)
	}
	if earlier && wanted != nil {
		if err := u.checkFresh(ctx, s, files, wanted, log); err != nil {
			return err
		}
	}
	if err := u.checkFiles(ctx, log, earlier); err != nil {
		return err
	}
	u.warnOfSharing()
	if !u.dryRun {
		if err := u.register(ctx, log.Metadata); err != nil {
			return err
		}
		u.removeScaffolding(ctx)
	}
	return u.reportLog(s, log.Metadata)
}

func (u *upgrading) reportLog(s *upgradeSource, m delta.Metadata) error {
	definition, err := deltaplan.OfLog(m)
	if err == nil {
		u.reportItems(s, definition)
	}
	return err
}

func (u *upgrading) warnOfSharing() {
	if u.out.Route == ByConvert {
		u.report.Addf(finding.SharedFiles, "%s and %s share a folder: Delta does not see files that Hive adds, and Hive still sees rows that Delta has removed", u.name, u.step.Target)
	}
}

// checkFiles holds a log against the store and, unless an earlier run wrote it, against
// what this run meant to write. It deletes the rewritten files that the log does not have.
func (u *upgrading) checkFiles(ctx context.Context, log *delta.Snapshot, earlier bool) error {
	sizes, err := u.sizesBelow(ctx, log.Location)
	if err != nil {
		return err
	}
	report := u.out.Verification
	if report == nil {
		report = &verify.Report{Depth: verify.Files, Source: verify.Totals{Files: u.out.Files, Rows: u.out.Rows}, Differences: []verify.Difference{}}
	}
	differs := func(d verify.Difference) {
		if report.Total++; len(report.Differences) < verify.MaxDifferences {
			report.Differences = append(report.Differences, d)
		}
	}
	live := map[fileKey]bool{}
	check := func(uri string, want int64) {
		key := keyOf(uri)
		size, found := sizes[key]
		if live[key] = true; !found {
			object, err := u.store.Stat(ctx, uri) // a table that stays in place may have files elsewhere
			size, found = object.Size, err == nil
		}
		if !found {
			differs(verify.Difference{Kind: verify.GoneFile, File: storage.Redact(uri), Target: "in the log"})
		} else if want >= 0 && size != want {
			differs(verify.Difference{Kind: verify.FileSize, File: storage.Redact(uri), Source: fmt.Sprint(size, " bytes"), Target: fmt.Sprint(want, " bytes")})
		}
	}
	var logged Counts
	for f, err := range log.Files(ctx) {
		if err != nil {
			return u.explainDelta(err)
		}
		logged.tally(f)
		if check(f.URI, f.Size); f.DeletionVector != nil && f.DeletionVector.URI != "" {
			check(f.DeletionVector.URI, -1)
		}
	}
	if !earlier && logged != u.out.Counts {
		differs(verify.Difference{Kind: verify.RowCount, Source: fmt.Sprintf("%+v", u.out.Counts), Target: fmt.Sprintf("%+v", logged)})
	}
	report.Target.Files, report.Target.Rows = logged.Files, logged.Rows
	if u.out.Counts, u.out.Verification = logged, report; !report.OK() {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w, so the table is not registered; the first difference: %s", ErrDifferent, report.Differences[0]))
	}
	if u.out.Route == ByRewrite && log.Version == 0 && !u.dryRun {
		u.sweepRewrites(ctx, live)
	}
	return nil
}

func (u *upgrading) sizesBelow(ctx context.Context, folder string) (map[fileKey]int64, error) {
	sizes := map[fileKey]int64{}
	for object, err := range u.store.List(ctx, folder, nil) {
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(object.URI, "/") {
			sizes[keyOf(object.URI)] = object.Size
		}
	}
	return sizes, nil
}

func (u *upgrading) ensureSchema(ctx context.Context) error {
	u.creating.Lock()
	defer u.creating.Unlock()
	name := u.step.Target
	if _, err := u.Unity.Schema(ctx, name.Catalog, name.Schema); !errors.Is(err, metastore.ErrNotFound) {
		return err
	}
	u.options.Logger.InfoContext(ctx, "creating the schema", "catalog", name.Catalog, "schema", name.Schema)
	if u.out.Route == BySQL {
		return u.createSchemaBySQL(ctx, name)
	}
	if err := u.Unity.EnsureCatalog(ctx, unity.Catalog{Name: name.Catalog}); err != nil {
		return err
	}
	return u.Unity.EnsureSchema(ctx, unity.Schema{Catalog: name.Catalog, Name: name.Schema})
}

// entryOf returns the catalog entry of a table with this metadata.
func (u *upgrading) entryOf(m delta.Metadata) (*unity.Table, error) {
	name := u.step.Target
	t := &unity.Table{Catalog: name.Catalog, Schema: name.Schema, Name: name.Table, Type: unity.External, Format: unity.Delta, Comment: m.Description}
	definition, err := deltaplan.OfLog(m)
	if err != nil {
		return nil, err
	}
	t.Properties = definition.Properties
	maps.DeleteFunc(t.Properties, func(key, value string) bool {
		if !u.Unity.FitsProperty(key, value) {
			u.report.Addf(finding.PropertyInLog, "property %.100s is too long for the catalog entry, and is only in the log", key)
			return true
		}
		return upgrade.IsReserved(key) || isSecretProperty(key, value)
	})
	t.Properties[upgradedFromProperty], t.Properties[upgradeRouteProperty] = u.out.Source, string(u.out.Route)
	if t.Columns, err = unity.Columns(definition.Columns, definition.PartitionBy); err != nil {
		return nil, err
	}
	if u.out.Managed {
		t.Type, t.Location, t.Properties[unity.TableIDProperty] = unity.Managed, u.out.Location, stagingID(u.out.Location)
		return t, nil
	}
	t.Location, err = deltaplan.Location(u.out.Location)
	return t, err
}

// register creates the entry, and reads it back.
func (u *upgrading) register(ctx context.Context, m delta.Metadata) error {
	u.announce(Committing, Counts{})
	name := u.step.Target
	want, err := u.entryOf(m)
	if err == nil {
		err = u.ensureSchema(ctx)
	}
	if err == nil && u.taken != nil {
		u.options.Logger.InfoContext(ctx, "dropping the entry to replace, without its data", "table", name, "location", u.taken.Location)
		err = u.Unity.DropExternalTable(ctx, name)
	}
	if err != nil {
		return err
	}
	u.options.Logger.InfoContext(ctx, "creating the Unity Catalog entry", "table", name, "location", want.Location)
	// The server may report a taken name as an overlap of locations, so the entry decides.
	createErr := u.Unity.CreateTable(ctx, *want)
	got, err := u.Unity.Table(ctx, name)
	switch {
	case err != nil:
		if err = cmp.Or(createErr, err); u.taken != nil {
			err = fmt.Errorf("%w. The entry to replace was dropped, and its files stay at %s", err, storage.Redact(u.taken.Location))
		}
		return fmt.Errorf("the files and the log are complete, and a second run only registers them: %w", err)
	case !u.isOurs(got) || keyOf(got.Location) != keyOf(want.Location):
		return conflict("another table has just taken the name %s", name)
	}
	slices.SortFunc(got.Columns, func(a, b unity.Column) int { return a.Position - b.Position })
	if !slices.EqualFunc(got.Columns, want.Columns, func(a, b unity.Column) bool {
		return a.Name == b.Name && a.TypeName == b.TypeName && a.Nullable == b.Nullable && a.Comment == b.Comment && (a.PartitionIndex == nil) == (b.PartitionIndex == nil)
	}) {
		return fmt.Errorf("%w: the entry of %s has other columns than its log", ErrDifferent, name)
	}
	if got.Comment == want.Comment {
		return nil
	}
	// Databricks' API takes no comment.
	comment := name.CommentOn(want.Comment)
	if !u.Unity.CanExecute() || u.step.InPlace || u.Unity.Execute(ctx, comment) != nil {
		u.report.Add(finding.Finding{Code: finding.PropertyInLog, Message: "the table's comment is in the log, and not in the catalog entry", Next: "To show it there, run: " + comment})
	}
	return nil
}
