package icelift_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/metastoretest"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/storagetest"
)

// way is how a call fails.
type way string

const (
	anError   way = "error"
	lostReply way = "lost reply"
	// A server's panic is an error that does not say whether the call was applied.
	panics    way = "panic"
	cancelled way = "cancelled"
	// The call hangs, and the caller cancels.
	hangs way = "hang"
	// The process stops before the call and loses its locks, and goes on after a whole second run.
	stalls way = "stall"
	// A dying process makes no further call.
	diesBefore way = "dies before"
	diesAfter  way = "dies after"
	// The caller gets an error, and the write arrives later, around the second run.
	lateBefore way = "late before"
	lateDuring way = "late during"
	lateAfter  way = "late after"
)

var ways = []way{anError, lostReply, panics, cancelled, hangs, stalls, diesBefore, diesAfter, lateBefore, lateDuring, lateAfter}

func (w way) dies() bool   { return w == diesBefore || w == diesAfter }
func (w way) isLate() bool { return w == lateBefore || w == lateDuring || w == lateAfter }

// strikes reports whether a call counts. Dying at a read leaves what dying at the next write does.
func (w way) strikes(c call) bool { return c.write || !w.dies() && !w.isLate() }

// call is a request to a store, a metastore or a catalog.
type call struct {
	name  string
	write bool
}

// effect is what becomes of a call.
type effect int

const (
	passes effect = iota
	refused
	breaks
	unanswered
	unsent
	hung
	delayed
)

var errInjected = errors.New("injected")

// process is one run of icelift, with connections of its own.
type process struct {
	*scene
	decide func(call) effect
	// patience is when a hung call times out.
	patience time.Duration
	ended    chan struct{}
	streams  atomic.Int64
}

func (p *process) hang() {
	select {
	case <-p.ended:
	case <-time.After(p.patience):
	}
}

func (p *process) onMetastore(c metastoretest.Call) metastoretest.Fault {
	if p.statements.Load() > 0 {
		return metastoretest.NoFault
	}
	isLock := c.Method == metastoretest.Lock || c.Method == metastoretest.Unlock
	e := p.decide(call{c.Method + " " + c.Table.Table, c.Write || isLock})
	if e == hung {
		p.hang()
	}
	return map[effect]metastoretest.Fault{
		refused: metastoretest.Reject, breaks: metastoretest.Fail, unanswered: metastoretest.LoseReply,
		unsent: metastoretest.Disconnect, hung: metastoretest.Disconnect, delayed: metastoretest.Late,
	}[e]
}

func (p *process) onStore(op storagetest.Op) (fault storagetest.Fault) {
	switch p.decide(call{op.Kind + " " + strings.TrimPrefix(op.URI, p.Server.Warehouse()), op.IsWrite()}) {
	case refused, unsent:
		fault.Before = errInjected
	case breaks:
		panic(errInjected)
	case unanswered:
		fault.After = errInjected
	case hung:
		fault.Before, fault.Delay = context.DeadlineExceeded, p.patience
	case delayed:
		fault.Before, fault.Late = errInjected, p.postpone
	case passes:
	}
	return fault
}

// through stands between the process and an HTTP server.
func (p *process) through(server http.Handler, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the server refuses a short one
	r = r.Clone(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	apply := func() error { server.ServeHTTP(httptest.NewRecorder(), r); return nil }
	c := call{r.Method + " " + r.URL.Path, r.Method != http.MethodGet && r.Method != http.MethodHead}
	if verb, request, _ := parseGlue(r, body); verb != "" {
		c = call{verb + " /" + request.name(), !strings.HasPrefix(verb, "Get")}
	}
	switch p.decide(c) {
	case passes:
		server.ServeHTTP(w, r)
		return
	case refused:
		http.Error(w, "{}", http.StatusForbidden)
		return
	case breaks:
		http.Error(w, "{}", http.StatusInternalServerError)
		return
	case unanswered:
		_ = apply()
	case hung:
		p.hang()
	case delayed:
		p.postpone(apply)
	case unsent:
	}
	// A closed connection would make Go's client repeat a read on its own.
	http.Error(w, "", http.StatusBadGateway)
}

// watched counts the streams that are open.
type watched struct {
	storage.Store
	open *atomic.Int64
}

type watchedStream struct {
	io.Reader
	close func() error
}

func (s watchedStream) Close() error { return s.close() }

func (w watched) Open(ctx context.Context, uri string, offset int64) (io.ReadCloser, error) {
	r, err := w.Store.Open(ctx, uri, offset)
	if err != nil {
		return nil, err
	}
	w.open.Add(1)
	return watchedStream{r, sync.OnceValue(func() error { w.open.Add(-1); return r.Close() })}, nil
}

func (w watched) Copy(ctx context.Context, from storage.Object, to string) error {
	return storage.Copy(ctx, w.Store, from, to)
}

// run runs do as a process whose calls decide rules, and wants it to leave nothing running.
func (s *scene) run(ctx context.Context, patience time.Duration, decide func(call) effect, do operation) (err error) {
	p := &process{scene: s, decide: decide, patience: patience, ended: make(chan struct{})}
	options := s.options
	var clients []*metastore.Client
	for _, h := range s.warehouses() {
		client, err := metastore.Dial(ctx, h.Server.URI(), &metastore.Options{RetryFor: -1})
		s.check(err)
		clients = append(clients, client)
	}
	if len(clients) > 1 {
		options.TargetMetastore = clients[1]
	}
	store := watched{storagetest.Intercept(s.Store, p.onStore), &p.streams}
	m := icelift.New(clients[0], store, &options)
	ctx = lend(ctx, store)
	s.attach(p)
	label := fmt.Sprintf("%p", p)
	pprof.Do(ctx, pprof.Labels("process", label), func(ctx context.Context) { err = do(ctx, s, m) })
	close(p.ended)
	s.attach(nil)

	if open := p.streams.Load(); open != 0 {
		s.t.Errorf("%d streams are still open", open)
	}
	if ctx.Err() != nil {
		s.eventually(func() string { return goroutinesWith(label) })
	}
	for _, client := range clients {
		s.check(client.Close())
	}
	return err
}

// eventually waits for problem to return "".
func (h *harness) eventually(problem func() string) {
	h.t.Helper()
	for pause := time.Millisecond; problem() != ""; pause *= 2 {
		if time.Sleep(pause); pause > 20*time.Second {
			h.t.Fatal(problem())
		}
	}
}

// goroutinesWith returns the stacks of the goroutines that carry a label, which new ones inherit.
// Those of an HTTP client's idle connections are its owner's.
func goroutinesWith(label string) (stacks string) {
	var profile strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		return err.Error()
	}
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, `"`+label+`"`) && !strings.Contains(stack, "net/http.(*persistConn)") {
			stacks += stack + "\n\n"
		}
	}
	return stacks
}

// runWithFault runs do while the nth call that w strikes fails, and returns that call.
// meanwhile is what happens while the process stalls.
func (s *scene) runWithFault(n int64, w way, do operation, meanwhile func()) (hit call, err error) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	var mu sync.Mutex
	var calls int64
	// In the full sweep only icelift can end a hang, which takes it up to a minute.
	patience := 50 * time.Millisecond
	if *allFaults {
		patience = 3 * time.Minute
	}
	began := time.Now()
	err = s.run(ctx, patience, func(c call) effect {
		if s.interlude.Load() {
			return passes
		}
		mu.Lock()
		defer mu.Unlock()
		if w.dies() && calls >= n {
			return unsent
		}
		if !w.strikes(c) {
			return passes
		}
		if calls++; calls != n {
			// Glue's client drops a table in two calls, and no lock can be checked between them.
			if w == stalls && calls == n+1 && c.name == strings.Replace(hit.name, "GetTable", "DeleteTable", 1) {
				hit = c
			}
			return passes
		}
		switch hit = c; w {
		case cancelled, hangs:
			cancel()
		case stalls:
			s.interlude.Store(true)
			defer s.interlude.Store(false)
			s.expireLocks()
			meanwhile()
		default:
		}
		return map[way]effect{
			anError: refused, lostReply: unanswered, panics: breaks, hangs: hung, diesBefore: unsent, diesAfter: unanswered,
			lateBefore: delayed, lateDuring: delayed, lateAfter: delayed,
		}[w]
	}, do)
	if *allFaults && w == hangs && time.Since(began) > patience {
		s.t.Error("the operation hung for as long as its call")
	}
	mu.Lock()
	defer mu.Unlock()
	return hit, err
}
