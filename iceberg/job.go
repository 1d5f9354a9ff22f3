// Package iceberg builds Iceberg tables over the files of Hive tables, and moves
// names between the two. It is exported only because package icelift, which is the
// one to call, is built on it. Programs can rely on the types that icelift has an alias
// for, such as [Options] and [Result], and on nothing else here.
//
// All state lives in the metastore and in the table's storage; docs/formats.md
// describes it. Every operation starts by reading that state, so any of them can
// be killed and run again.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	icecatalog "github.com/apache/iceberg-go/catalog"

	"github.com/icelift/icelift/iceberg/engine"
	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/iceberg/internal/datawriter"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

var (
	// ErrConflict means that someone else changed or locked the table. Running
	// again is safe.
	ErrConflict = catalog.ErrConflict
	// ErrInvalidRequest means that a request is wrong in itself.
	ErrInvalidRequest = errors.New("invalid request")
)

const (
	defaultParallelism   = 1024
	maxParallelism       = 65536
	defaultRewriteMemory = 400 << 20
	// attempts bounds how often an operation starts over because the table changed
	// under it.
	attempts = 6
)

// Options configures a Migrator of package icelift. A nil pointer means the defaults.
type Options struct {
	// Parallelism is the most storage requests in flight, over all tables. The default is
	// 1,024, of which a table uses 256 unless its store is far away. The limit is 65,536.
	Parallelism int
	// RequestsPerSecond limits the rate of storage requests, over all tables. The default
	// is no limit. The metastore's limits are in [metastore.Options].
	RequestsPerSecond float64
	// RewriteMemory is about how many bytes of rows all rewrites together keep in
	// memory. The default is 400 MiB. Beyond it they spill to SpillFolder, whose default
	// is the system's temporary folder.
	RewriteMemory int64
	SpillFolder   string
	// LockWait is how long to wait for a table's lock. The default is 3 minutes.
	LockWait time.Duration
	// TargetMetastore is another metastore for the Iceberg tables to land in.
	TargetMetastore *metastore.Client
	// Catalog is a catalog of iceberg-go, such as REST or Glue, for the Iceberg
	// tables to land in. It must have a RegisterTable method.
	Catalog icecatalog.Catalog
	// Engine is a Trino or Spark cluster that reads and writes the rows of new shadow
	// tables. Sync, Verify and Cutover need it for those tables too.
	Engine engine.Engine
	// Progress is called for one event at a time, and should return quickly.
	Progress func(Event)
	// Logger receives each change to a catalog. The default logs nothing.
	Logger *slog.Logger
}

// Warehouse is a metastore, its storage and a catalog for Iceberg tables. It is
// safe for concurrent use.
type Warehouse struct {
	hms     *metastore.Client
	hive    *catalog.Hive
	catalog catalog.Catalog
	store   *throttle
	pool    *scan.Pool
	options Options
	invalid error
	// rewriters bounds how many files are read for their rows at once.
	rewriters chan struct{}
	budget    *datawriter.Budget
	// census and neighbourhood are shared by the jobs of a batch, and nil outside one.
	census        *census
	neighbourhood *neighbourhood

	progress *sync.Mutex
}

// NewWarehouse makes no calls. A fault in options is reported by each job.
func NewWarehouse(hms *metastore.Client, store storage.Store, options *Options) *Warehouse {
	w := &Warehouse{hms: hms, progress: new(sync.Mutex)}
	if options != nil {
		w.options = *options
	}
	o := &w.options
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	parallelism := cmp.Or(min(max(o.Parallelism, 0), maxParallelism), defaultParallelism)
	w.store = newThrottle(store, parallelism, o.RequestsPerSecond)
	w.hive = &catalog.Hive{Client: hms, Store: w.store}
	w.catalog = w.hive
	registrar, registers := o.Catalog.(catalog.Registrar)
	switch {
	case hms == nil || store == nil:
		w.invalid = invalid("a metastore and a store are required")
	case o.Parallelism < 0 || o.Parallelism > maxParallelism:
		w.invalid = invalid("parallelism %d is not from 1 to %d", o.Parallelism, maxParallelism)
	case o.RequestsPerSecond < 0:
		w.invalid = invalid("the rate of requests is negative")
	case o.Catalog != nil && o.TargetMetastore != nil:
		w.invalid = invalid("give a catalog or a target metastore, not both")
	case o.TargetMetastore != nil:
		w.catalog = &catalog.Hive{Client: o.TargetMetastore, Store: w.store}
	case registers:
		w.catalog = &catalog.External{Catalog: registrar, Store: w.store}
	case o.Catalog != nil:
		w.invalid = invalid("a %s catalog cannot register tables", o.Catalog.CatalogType())
	}
	w.pool = scan.NewPool(w.store, parallelism)
	w.rewriters = make(chan struct{}, 2*runtime.GOMAXPROCS(0))
	w.budget = datawriter.NewBudget(cmp.Or(max(o.RewriteMemory, 0), defaultRewriteMemory), o.SpillFolder)
	return w
}

// otherCatalog reports whether Iceberg tables land outside the source metastore.
func (w *Warehouse) otherCatalog() bool { return w.catalog != catalog.Catalog(w.hive) }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalidRequest, fmt.Errorf(format, args...))
}

func conflict(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrConflict, fmt.Errorf(format, args...))
}

// Request is what all operations are asked.
type Request struct {
	Operation string
	Table     string
	DryRun    bool
	Allow     []finding.Code
	TimeZone  string
	// Lockless marks an operation that takes no lock.
	Lockless bool
}

// Job is one operation on one table.
type Job struct {
	*Warehouse
	name   metastore.Name
	dryRun bool
	allow  []finding.Code
	zone   *time.Location
	// rewrite is the request's leave to rewrite the files that cannot go in place.
	rewrite bool
	report  *finding.Report
	result  *Result
	// committed is set once the job has changed a table.
	committed bool
	// opaque means that a cluster reads the source of the table at hand.
	opaque bool
	// historyOf is the table whose history records this job, once one is known.
	historyOf *catalog.Table
	// bytesToRewrite is what the rewrite at hand has to read.
	bytesToRewrite int64
}

// checkRequest finds the faults of a request that are the same for every table.
func (w *Warehouse) checkRequest(request Request, properties map[string]string) error {
	request.Table = "any"
	j := &Job{Warehouse: w, result: &Result{}}
	return cmp.Or(j.accept(request), checkProperties(properties))
}

// Run checks a request and calls do for it. The result is never nil: after an
// error it holds the findings so far.
func (w *Warehouse) Run(ctx context.Context, request Request, do func(*Job) error) (*Result, error) {
	started := time.Now()
	j := &Job{Warehouse: w, dryRun: request.DryRun, allow: request.Allow}
	j.result = &Result{Operation: request.Operation, Table: request.Table, DryRun: request.DryRun}
	if err := j.accept(request); err != nil {
		return j.result, err
	}
	err := safego.Do(func() error { return do(j) })
	if err == nil && j.dryRun && !request.Lockless && !j.result.AlreadyDone {
		err = j.checkLocks(ctx)
	}
	if errors.Is(err, metastore.ErrLocked) || errors.Is(err, metastore.ErrLockLost) {
		err = fmt.Errorf("%w: %w", ErrConflict, err)
	}
	if refusal, ok := errors.AsType[*finding.Refusal](err); ok && j.committed {
		err = stopped{refusal}
	}
	if err != nil && !errors.Is(err, finding.ErrRefused) {
		err = fmt.Errorf("%s %s: %w", request.Operation, j.name, err)
	}
	j.result.Duration = time.Since(started)
	j.record(ctx, started, err)
	j.result.Findings = j.report.Findings()
	return j.result, err
}

// stopped is a refusal that came after a commit. It matches the blockers' codes and not
// ErrRefused, which promises that nothing changed.
type stopped struct{ refusal *finding.Refusal }

func (s stopped) Error() string {
	lines := []string{"what was committed stays, and the rest was stopped:"}
	for _, f := range s.refusal.Blockers {
		lines = append(lines, f.String())
	}
	return strings.Join(lines, "\n  ")
}

func (s stopped) Unwrap() []error {
	return slices.DeleteFunc(s.refusal.Unwrap(), func(err error) bool { return errors.Is(err, finding.ErrRefused) })
}

func (j *Job) accept(request Request) (err error) {
	if j.invalid != nil {
		return j.invalid
	}
	if j.name, err = parseName(request.Table); err != nil {
		return err
	}
	for _, code := range request.Allow {
		if code.Severity() == "" {
			return invalid("there is no finding code %q", string(code))
		}
		if !code.Allowable() {
			return invalid("%s cannot be allowed. %s", string(code), code.Advice())
		}
	}
	if request.TimeZone != "" {
		// "Local" would mean another zone on the next machine.
		if j.zone, err = time.LoadLocation(request.TimeZone); err != nil || request.TimeZone == "Local" {
			return invalid("unknown time zone %q: give a name such as UTC or Asia/Shanghai", request.TimeZone)
		}
	}
	j.result.Table = j.name.String()
	j.report = finding.NewReport(j.result.Table, request.Allow)
	return nil
}

func parseName(text string) (metastore.Name, error) {
	name, err := metastore.ParseName(text)
	if err != nil {
		return name, invalid("%w", err)
	}
	return name, nil
}

// errStartOver means that the table changed in a way that only a fresh attempt
// can follow.
var errStartOver = fmt.Errorf("%w: the table kept changing", ErrConflict)

func (j *Job) retry(ctx context.Context, attempt func(context.Context) error) (err error) {
	for range attempts {
		if err = attempt(ctx); !errors.Is(err, errStartOver) {
			break
		}
		j.options.Logger.InfoContext(ctx, "starting over", "table", j.name, "reason", err)
	}
	return err
}

// tidy runs a step whose failure leaves only unused files or a stale mark behind.
func (j *Job) tidy(ctx context.Context, step func(context.Context) error) {
	ctx, cancel := linger(ctx)
	defer cancel()
	if err := safego.Do(func() error { return step(ctx) }); err != nil {
		j.report.Addf(finding.CleanupFailed, "%v", err)
	}
}

// linger lets a switch or a cleanup finish after an interrupt.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	return safego.Linger(ctx, 20*time.Second)
}
