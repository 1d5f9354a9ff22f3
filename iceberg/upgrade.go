package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/icelift/icelift/iceberg/upgrade"
	"github.com/icelift/icelift/iceberg/verify"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage/safego"
)

const (
	upgradesAtOnce = 4
	// These properties tell a later run that the table is its own work.
	upgradedFromProperty = "icelift.upgraded_from"
	upgradeRouteProperty = "icelift.upgrade_route"
	// These show whether the source has changed since its copy was made.
	sourceVersionProperty = "icelift.source_version"
	sourceFilesProperty   = "icelift.source_files"
	// timeZoneProperty is the zone that was asked for when a source's values were converted.
	timeZoneProperty = "icelift.time_zone"
	// The SQL route's first statement sets the one, and its last copies the value to the other.
	sqlBegunProperty = "icelift.sql_begun"
	sqlEndedProperty = "icelift.sql_ended"
)

// The stages that only an upgrade has.
const (
	Copying  Stage = "copying"  // copying a Delta table's files
	Finished Stage = "finished" // the last event of each table, whatever its outcome
)

// Route is how a table gets to Unity Catalog.
type Route string

// The routes.
const (
	BySQL      Route = "sql"      // statements that Databricks runs
	ByClone    Route = "clone"    // a Delta table's files are copied
	ByRewrite  Route = "rewrite"  // any other table's rows are written as Parquet
	ByConvert  Route = "convert"  // Parquet files get a log where they are
	ByRegister Route = "register" // a Delta table stays where it is
)

// UpgradeResult says what an upgrade did or, in a dry run, would do.
type UpgradeResult struct {
	DryRun   bool           `json:"dry_run"`
	Tables   []TableUpgrade `json:"tables"`
	Duration time.Duration  `json:"duration_ns"`
}

// TableUpgrade is the outcome for one table.
type TableUpgrade struct {
	Source string `json:"source"`
	Table  string `json:"table"`
	Route  Route  `json:"route,omitempty"`
	// AlreadyDone means that an earlier run made the table.
	AlreadyDone bool `json:"already_done"`
	// Skipped says why an entry of a whole database, such as a view, was passed over.
	Skipped string `json:"skipped,omitempty"`
	Managed bool   `json:"managed"`
	// Location is empty for a managed table until the catalog has chosen it.
	Location string `json:"location,omitempty"`
	// SourceVersion is the version of a Delta source that was read.
	SourceVersion *int64 `json:"source_version,omitempty"`
	// Counts are the new table's totals. Rows leaves out files whose log does not count them.
	Counts
	// Written counts the files that this run copied or wrote, and ServerSide those of them
	// that the store copied by itself. Estimated means that a dry run scaled up a sample.
	Written    Counts `json:"written,omitzero"`
	ServerSide int64  `json:"server_side,omitempty"`
	Estimated  bool   `json:"estimated,omitempty"`
	// Nulled is as in [Result].
	Nulled map[string]int64 `json:"nulled,omitempty"`
	// Statements are those of the SQL route, without semicolons. Executed means that they ran.
	Statements []string `json:"statements,omitempty"`
	Executed   bool     `json:"executed,omitempty"`
	// Items has the fate of each of the 13 items of the definition.
	Items        []upgrade.Item    `json:"items,omitempty"`
	Verification *verify.Report    `json:"verification,omitempty"`
	Findings     []finding.Finding `json:"findings"`
	// Error is the text of Err, which is nil if the table succeeded.
	Error    string        `json:"error,omitempty"`
	Err      error         `json:"-"`
	Duration time.Duration `json:"duration_ns"`
}

// UpgradeOptions is what an upgrade is asked, besides a Request.
type UpgradeOptions struct {
	Config *upgrade.Config
	// Unity may be nil where nothing is to be changed.
	Unity      *unity.Client
	SQL        bool
	BatchBytes int64
}

// upgradeBatch is what the tables of one request share.
type upgradeBatch struct {
	UpgradeOptions
	// staged maps each folder of managed tables to a function that lists its unfinished ones.
	staged sync.Map
	// creating keeps two tables from making one catalog or schema at once.
	creating sync.Mutex
	places   neighbourhood
}

// upgrading is one table's upgrade.
type upgrading struct {
	*Job
	*upgradeBatch
	step upgrade.Step
	out  *TableUpgrade
	// taken is the table that has the name now, or nil.
	taken *unity.Table
	// begun tells the table that the SQL route creates from one that another run does.
	begun string
	// reasons explain the items that may be missing from the new table.
	reasons map[upgrade.ItemName]string
}

// Upgrade moves tables to Unity Catalog, natively or by SQL. The result is never nil, and the
// error joins those of the tables.
func (w *Warehouse) Upgrade(ctx context.Context, request Request, options UpgradeOptions) (*UpgradeResult, error) {
	started := time.Now()
	result := &UpgradeResult{DryRun: request.DryRun, Tables: []TableUpgrade{}}
	batch := &upgradeBatch{UpgradeOptions: options, places: neighbourhood{mapURI: options.Config.MapURI}}
	steps, err := w.planUpgrade(ctx, request, batch)
	if err != nil {
		return result, err
	}
	request.Lockless, result.Tables = true, make([]TableUpgrade, len(steps))
	var running safego.Group
	running.SetLimit(upgradesAtOnce)
	failures := make([]error, len(steps))
	for i, step := range steps {
		running.Go(func() error {
			result.Tables[i] = w.upgradeOne(ctx, request, batch, step)
			failures[i] = result.Tables[i].Err
			return nil
		})
	}
	err = running.Wait()
	result.Duration = time.Since(started)
	return result, errors.Join(append(failures, err)...)
}

func (w *Warehouse) planUpgrade(ctx context.Context, request Request, batch *upgradeBatch) ([]upgrade.Step, error) {
	if err := w.checkRequest(request, nil); err != nil {
		return nil, err
	}
	if batch.Unity == nil && !batch.SQL && !request.DryRun {
		return nil, invalid("a native upgrade needs the address of Unity Catalog")
	}
	if batch.BatchBytes < 0 {
		return nil, invalid("the batch size is negative")
	}
	steps, err := batch.Config.Plan(func(database string) ([]string, error) {
		if _, err := w.hms.Database(ctx, database); err != nil {
			return nil, err
		}
		return w.hms.Tables(ctx, database)
	})
	if err != nil {
		return nil, invalid("%w", err)
	}
	for _, step := range steps {
		if step.InPlace && batch.SQL {
			return nil, invalid("%s: in_place has no SQL route", step.Place())
		}
		for _, key := range slices.Sorted(maps.Keys(step.TblProperties)) {
			if isSecretProperty(key, step.TblProperties[key]) {
				return nil, invalid("%s: property %s looks like a secret, and everyone who can read a table can read its properties", step.Place(), key)
			}
		}
	}
	return steps, nil
}

// isSecretProperty spares Delta's own, such as a CHECK constraint on a column of passwords.
func isSecretProperty(key, value string) bool {
	return !strings.HasPrefix(key, "delta.") && isSecret(key, value)
}

func (w *Warehouse) upgradeOne(ctx context.Context, request Request, batch *upgradeBatch, step upgrade.Step) TableUpgrade {
	out := TableUpgrade{Source: step.Source.String(), Table: step.Target.String(), Location: step.NewLocation, Managed: step.NewLocation == "" && !step.InPlace}
	request.Table = out.Source
	result, err := w.Run(ctx, request, func(job *Job) error {
		u := &upgrading{Job: job, upgradeBatch: batch, step: step, out: &out, reasons: map[upgrade.ItemName]string{}}
		if err := cmp.Or(step.Err, ctx.Err()); err != nil {
			return err
		}
		defer u.announce(Finished, Counts{})
		err := safego.Do(func() error { return u.run(ctx) })
		if refusal, ok := errors.AsType[*finding.Refusal](err); ok {
			rewordForUpgrade(refusal.Blockers)
		}
		return err
	})
	out.Findings, out.Nulled, out.Duration = rewordForUpgrade(result.Findings), result.Nulled, result.Duration
	if out.Err = err; err != nil {
		out.Error = err.Error()
	}
	return out
}

// rewordForUpgrade mends the findings that the shared pipeline words for an Iceberg table.
func rewordForUpgrade(findings []finding.Finding) []finding.Finding {
	for i := range findings {
		switch f := &findings[i]; f.Code {
		case finding.BucketingDropped:
			f.Message = "the new table is not bucketed, as Delta has no buckets"
		case finding.EmptyPartition, finding.RenamedColumn, finding.UnsupportedType:
			f.Message, f.Next = strings.ReplaceAll(f.Message, "Iceberg", "Delta"), strings.ReplaceAll(f.Next, "Iceberg", "Delta")
		case finding.View:
			f.Next = "Upgrade the tables that it reads, and create the view again over their new names."
		case finding.UnsupportedFormat:
			f.Next = "Take the SQL route (--sql), or copy the table with CREATE TABLE ... AS SELECT in an engine that reads it."
		case finding.AlreadyIceberg, finding.Transactional, finding.HudiTable, finding.PaimonTable, finding.StreamingSink, finding.SymlinkTable:
			f.Next = "Copy the table with CREATE TABLE ... USING delta AS SELECT in an engine that reads it."
		case finding.PartitionMismatch:
			f.Next = "Rename the partition, or take the SQL route (--sql)."
		}
	}
	return findings
}

func (u *upgrading) run(ctx context.Context) error {
	u.announce(Resolving, Counts{})
	if err := u.inspectTarget(ctx); err != nil || u.out.AlreadyDone {
		return err
	}
	entry, err := u.hms.Table(ctx, u.name)
	if err != nil {
		return err
	}
	m, _ := markerOf(entry) // a damaged marker makes no backup
	if u.step.OfDatabase {
		if m != nil && m.Backup == u.name.String() {
			u.out.Skipped = "it is the backup of " + m.Table
		} else if entry.Type == metastore.VirtualView || entry.Type == metastore.MaterializedView {
			u.out.Skipped = "it is a view"
		}
		if u.out.Skipped != "" {
			return nil
		}
	}
	if m != nil && u.step.InPlace {
		u.report.Add(finding.Finding{
			Code: finding.FilesInUse, Message: fmt.Sprintf("its files pass to the Iceberg table %s, and each table's maintenance would delete the other's", m.Table),
			Next: "Roll that table back first, or leave in_place out.",
		})
		return u.report.Err()
	}
	source, err := u.readSource(ctx, entry)
	if err != nil {
		return err
	}
	why := u.whySQL(source)
	if why == "" && !u.SQL {
		return u.natively(ctx, source)
	}
	if u.step.InPlace {
		return u.report.Refuse(finding.UnsupportedLocation, "%s", why)
	}
	if err := u.writeSQL(ctx, source); err != nil {
		return err
	}
	switch {
	case u.Unity != nil && u.Unity.CanExecute():
		return u.execute(ctx)
	case !u.SQL:
		return u.report.Refuse(finding.NeedsSQL, "%s", why)
	}
	return nil
}

// whySQL returns what rules the native route out, or "".
func (u *upgrading) whySQL(source *upgradeSource) string {
	switch {
	case source.unread != nil:
		return fmt.Sprintf("icelift cannot reach its files, unless path_prefixes maps them: %v", source.unread)
	case u.isOurs(u.taken):
		return "its statements have run before, and not to their end"
	case u.out.Managed && u.Unity != nil && u.Unity.IsDatabricks():
		return "it has no new_location, and Databricks makes a managed table only through SQL"
	}
	return ""
}

func (u *upgrading) isOurs(t *unity.Table) bool {
	return t != nil && t.Properties[upgradedFromProperty] == u.out.Source
}

// inspectTarget looks at the name before the source, which a later run may find dropped.
func (u *upgrading) inspectTarget(ctx context.Context) (err error) {
	name := u.step.Target
	if err := name.Check(); err != nil {
		return u.report.Refuse(finding.UnityTarget, "%v", err)
	}
	if u.Unity == nil {
		u.report.Addf(finding.TargetUnchecked, "the catalog was not asked whether %s is free", name)
		return nil
	}
	if err := u.Unity.CheckName(name); err != nil {
		return u.report.Refuse(finding.UnityTarget, "%v", err)
	}
	switch u.taken, err = u.Unity.Table(ctx, name); {
	case errors.Is(err, metastore.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !u.isOurs(u.taken) && !u.step.Replace:
		u.report.Add(finding.Finding{
			Code: finding.NameTaken, Message: fmt.Sprintf("%s exists, and is no upgrade of %s", name, u.name),
			Next: "Choose another name, drop that table, or give the entry replace: true.",
		})
		return u.report.Err()
	case !u.isOurs(u.taken) || isHalfMade(u.taken):
		return nil
	case u.step.NewLocation != "" && keyOf(u.taken.Location) != keyOf(u.step.NewLocation):
		u.report.Add(finding.Finding{
			Code: finding.NameTaken, Message: fmt.Sprintf("%s is an upgrade of %s already, at %s", name, u.name, u.taken.Location),
			Next: "Give that as new_location, or drop the table.",
		})
		return u.report.Err()
	}
	u.out.AlreadyDone, u.out.Route = true, Route(u.taken.Properties[upgradeRouteProperty])
	u.out.Location, u.out.Managed = cmp.Or(u.step.NewLocation, u.taken.Location), u.taken.Type == unity.Managed
	if u.out.Route == ByClone || u.out.Route == ByRewrite {
		u.removeScaffolding(ctx)
	}
	return nil
}
