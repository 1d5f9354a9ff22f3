//go:build lab

// Package bench_test holds the rows that .ci/bench runs. docs/speed.md gives the method.
package bench_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/.ci/lab"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/all"
)

var (
	selected  = flag.String("rows", "", "the rows to run, with commas between them")
	scale     = flag.Float64("scale", 1, "the factor on the size of all inputs")
	alone     = flag.Bool("alone", false, "leave out the peers")
	results   = flag.String("results", os.DevNull, "the file to which each result is appended")
	lastStart = flag.Int64("last-start", 0, "the Unix time after which no row starts")
)

type row struct {
	name string
	run  func(*bench)
}

// rows run in this order: Assess reads all of the metastore, and the last ones swell it.
var rows = []row{
	{"operations", operations}, {"clone", cloneBesideLoop},
	{"parquet", migrateParquet}, {"orc", migrateORC}, {"wide", migrateWide}, {"varchar", migrateVarchar},
	{"s3-flat", onSlowStore(0, near)}, {"s3-partitioned", onSlowStore(200, near)},
	{"s3-flat-far", onSlowStore(0, far)}, {"s3-partitioned-far", onSlowStore(200, far)},
	{"shadow-orc", shadowFrom(orcLines)}, {"shadow-text", shadowFrom(textLines)}, {"shadow-parquet", shadowFrom(parquetLines)},
	{"delta", convertDelta}, {"small", migrateSmall}, {"hdfs", migrateOnHDFS}, {"memory-flat", memoryFlat},
	{"planning", planning},
	{"tables", migrateTables}, {"partitions", migratePartitions}, {"memory-partitioned", memoryPartitioned},
}

// extras run only when they are named.
var extras = []row{{"absence", nameAbsence}, {"sync", syncOnSlowStore}, {"shadow-large", shadowLarge}}

func BenchmarkRows(tb *testing.B) {
	chosen := rows
	if *selected != "" {
		chosen = nil
		known := slices.Concat(rows, extras)
		for name := range strings.SplitSeq(*selected, ",") {
			i := slices.IndexFunc(known, func(r row) bool { return r.name == name })
			if i < 0 {
				tb.Fatalf("no row is named %q: docs/speed.md lists them", name)
			}
			chosen = append(chosen, known[i])
		}
	}
	w := newWorld(tb)
	for _, r := range chosen {
		if *lastStart > 0 && time.Now().Unix() > *lastStart {
			fmt.Println("No time is left for", r.name)
			continue
		}
		tb.Run(r.name, func(tb *testing.B) {
			defer func() {
				if cause := recover(); cause != nil {
					tb.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			(&bench{B: tb, world: w, row: r.name, began: time.Now()}).start(r)
		})
	}
}

// world is what the rows share.
type world struct {
	lab    *lab.Lab
	hms    *metastore.Client
	store  storage.Store
	folder string
	// db is also the name of this run's folder of tables.
	db       string
	names    int
	seeds    map[string]*seeds
	tables   map[shape]*table
	warm     map[string]bool
	rankings map[string]ranking
	// generated is lineitem as Trino wrote it.
	generated   *table
	fingerprint lab.Rows
}

// bench is one row's run.
type bench struct {
	*testing.B
	*world
	row   string
	began time.Time
}

func newWorld(tb *testing.B) *world {
	l := lab.Connect(tb)
	w := &world{
		lab: l, folder: os.Getenv("ICELIFT_LAB"), db: "bench_" + strconv.FormatInt(time.Now().UnixMilli(), 36),
		seeds: map[string]*seeds{}, tables: map[shape]*table{}, warm: map[string]bool{}, rankings: map[string]ranking{},
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": l.S3.Endpoint, "AWS_REGION": l.S3.Region, "AWS_ACCESS_KEY_ID": l.S3.AccessKey,
		"AWS_SECRET_ACCESS_KEY": l.S3.SecretKey, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		tb.Setenv(name, value)
	}
	b := &bench{B: tb, world: w}
	var err error
	w.hms, err = metastore.Dial(tb.Context(), l.MetastoreURI, nil)
	b.check(err)
	tb.Cleanup(func() { b.check(w.hms.Close()) })
	w.store = all.New(nil)
	b.newDatabase(w.db)
	return w
}

func (b *bench) start(r row) {
	fmt.Printf("\n== %s\n", r.name)
	b.setDelay(0)
	r.run(b)
}

func (b *bench) logf(format string, args ...any) {
	fmt.Printf("%5.0f s  %s\n", time.Since(b.began).Seconds(), fmt.Sprintf(format, args...))
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) same(what string, want, got any) {
	b.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		b.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// scaled shrinks a number of things, and leaves at least two.
func scaled(n int) int { return min(n, max(int(float64(n)**scale), 2)) }

func (b *bench) newDatabase(name string) {
	b.check(b.hms.CreateDatabase(b.Context(), &metastore.Database{Name: name, Location: "file:" + b.path(name)}))
}

// path is on local disk, and below the slow store's bucket.
func (b *bench) path(elements ...string) string {
	return filepath.Join(b.folder, b.lab.S3.Bucket, filepath.Join(elements...))
}

func (b *bench) newName() metastore.Name {
	b.names++
	return metastore.Name{Database: b.db, Table: fmt.Sprint("t", b.names)}
}

// cost is what one run took.
type cost struct {
	Seconds      float64 `json:"seconds"`
	CPU          float64 `json:"cpu,omitempty"`
	MetastoreCPU float64 `json:"metastore_cpu,omitempty"`
	PeakMB       float64 `json:"peak_mb,omitempty"`
}

func (c cost) String() string {
	return fmt.Sprintf("%.3f s, %.2f s of CPU and %.2f s of the metastore's, %.0f MB at the peak", c.Seconds, c.CPU, c.MetastoreCPU, c.PeakMB)
}

func (c cost) times(factor float64) time.Duration {
	return time.Duration(factor * c.Seconds * float64(time.Second))
}

// outcome is what one run of the command line reported and cost. Result is its first line.
type outcome struct {
	icelift.Result
	cost
	output []byte
}

func (b *bench) program(name string) string { return filepath.Join(b.folder, "bin", name) }

// run times the command line as a whole process.
func (b *bench) run(arguments ...string) (o outcome) {
	b.Helper()
	costs := filepath.Join(b.folder, "cost")
	line := slices.Concat([]string{costs, b.program("icelift"), "--metastore", b.lab.MetastoreURI, "--output", "json"}, arguments)
	command := exec.CommandContext(b.Context(), b.program("timed"), line...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	before := b.metastoreCPU()
	if err := command.Run(); err != nil {
		b.Fatalf("icelift %v: %v\n%.3000s\n%.3000s", arguments, err, &stdout, &stderr)
	}
	o.MetastoreCPU, o.output = b.metastoreCPU()-before, stdout.Bytes()
	text, err := os.ReadFile(costs)
	b.check(err)
	_, err = fmt.Sscan(string(text), &o.Seconds, &o.CPU, &o.PeakMB)
	b.check(err)
	o.Seconds, o.CPU, o.PeakMB = o.Seconds/1e9, o.CPU/1e9, o.PeakMB/1e6
	b.check(json.NewDecoder(&stdout).Decode(&o.Result))
	return o
}

func (b *bench) metastoreCPU() float64 {
	var state map[string]struct{ Process struct{ PID int } }
	text, err := os.ReadFile(filepath.Join(b.folder, "state.json"))
	b.check(cmp.Or(err, json.Unmarshal(text, &state)))
	text, err = os.ReadFile(fmt.Sprintf("/proc/%d/stat", state["metastore"].Process.PID))
	b.check(err)
	const userField, ticksPerSecond = 13, 100
	var user, system float64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(text))[userField:], " "), &user, &system)
	b.check(err)
	return (user + system) / ticksPerSecond
}

// median repeats a run up to n times, but starts none after the runs have taken 8 s.
func (b *bench) median(n int, run func() cost) result {
	var costs []cost
	for total := 0.0; len(costs) < n && (total < 8 || len(costs)%2 == 0); total += costs[len(costs)-1].Seconds {
		costs = append(costs, run())
		b.logf("icelift: %v", costs[len(costs)-1])
	}
	slices.SortFunc(costs, func(x, y cost) int { return cmp.Compare(x.Seconds, y.Seconds) })
	return result{cost: costs[len(costs)/2], Runs: len(costs)}
}

// result is one line of the results file, which report.py renders.
type result struct {
	Row  string `json:"row"`
	Work string `json:"work"`
	cost
	Runs int      `json:"runs"`
	Peer *attempt `json:"peer,omitempty"`
	// Trials ranked the peers, on TrialInput.
	Trials     []attempt `json:"trials,omitempty"`
	TrialInput string    `json:"trial_input,omitempty"`
	Goal       string    `json:"goal,omitempty"`
	Met        bool      `json:"met"`
	Note       string    `json:"note,omitempty"`
	// Series has an operation's seconds by interface, for each of Sizes.
	Series map[string][]float64 `json:"series,omitempty"`
	Sizes  []int                `json:"sizes,omitempty"`
}

func (b *bench) record(r result) {
	r.Row = b.row
	line, err := json.Marshal(r)
	b.check(err)
	file, err := os.OpenFile(*results, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	b.check(err)
	_, err = file.Write(append(line, '\n'))
	b.check(cmp.Or(err, file.Close()))
}

// count writes a number with commas.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
