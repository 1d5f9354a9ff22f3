package metastore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os/user"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/icelift/icelift/metastore/internal/wire"
	"github.com/icelift/icelift/storage/safego"
)

// defaultCatalog is where Hive 3 and later keep tables unless told otherwise.
const defaultCatalog = "hive"

// Options configures a Client. The zero value suits a metastore without authentication.
type Options struct {
	// User is who the metastore acts as, and the owner of new entries. The default is the Kerberos principal's
	// first part, or else the account of this process.
	User string
	// Groups are the user's groups.
	Groups []string
	// Catalog selects a catalog of Hive 3 or later. The default is the server's.
	Catalog string
	// ConnectTimeout limits connecting to one server. The default is 10 seconds.
	ConnectTimeout time.Duration
	// Timeout limits the wait for one reply. The default is 10 minutes, as in Hive.
	Timeout time.Duration
	// RetryFor is how long a call keeps trying after it first fails to reach a server. The default is one minute;
	// a negative value turns retries off.
	RetryFor time.Duration
	// MaxConnections limits the calls in flight. The default is 16. Those that take and keep locks have as many
	// connections again, and at least 4.
	MaxConnections int
	// CallsPerSecond limits the average rate of all calls. The default is no limit.
	CallsPerSecond float64

	// TLS turns TLS on, with its roots and any client certificate. The server's name defaults to the URI's host.
	TLS *tls.Config
	// Kerberos logs in with Kerberos.
	Kerberos *KerberosOptions
	// Password logs User in with SASL PLAIN, which sends it as it is: use TLS too.
	Password string
	// HTTP selects the HTTP transport.
	HTTP *HTTPOptions
	// Framed selects Thrift's framed transport, and Compact its compact protocol.
	Framed, Compact bool
	// NoSetUGI leaves a server without authentication to act on files as itself, not as User.
	NoSetUGI bool
}

func (o *Options) withDefaults() *Options {
	options := *o
	if options.User == "" {
		options.User = "icelift"
		if account, err := user.Current(); err == nil {
			options.User = account.Username
		}
	}
	options.Catalog = strings.ToLower(options.Catalog)
	options.ConnectTimeout = positiveOr(options.ConnectTimeout, 10*time.Second)
	options.Timeout = positiveOr(options.Timeout, 10*time.Minute)
	options.RetryFor = cmp.Or(options.RetryFor, time.Minute)
	options.MaxConnections = positiveOr(options.MaxConnections, 16)
	return &options
}

func positiveOr[T int | time.Duration](value, fallback T) T { return cmp.Or(max(value, 0), fallback) }

// Client talks to one metastore, through any of its servers. It is safe for concurrent use.
type Client struct {
	options *Options
	pool    *pool
	gate    *gate
	traits  traits

	// noRequests is set once the server turns out to be older than the calls that take a request struct.
	noRequests atomic.Bool
	// columnGrants is the way to read them, once known.
	columnGrants atomic.Int32

	life       context.Context // ends with Close
	end        context.CancelFunc
	mu         sync.Mutex // orders the start of heartbeats with Close
	heartbeats sync.WaitGroup
}

// Dial connects to a metastore. uris is one thrift://host:port, or several with commas between them; the client moves
// to the next when one fails. Dial tries each once, so that a wrong address fails at once.
func Dial(ctx context.Context, uris string, options *Options) (*Client, error) {
	servers, err := parseURIs(uris)
	if err != nil {
		return nil, err
	}
	options = new(*cmp.Or(options, &Options{}))
	if err := options.checkTransport(); err != nil {
		return nil, fmt.Errorf("metastore: %w", err)
	}
	login, err := newLogin(options)
	if err != nil {
		return nil, fmt.Errorf("metastore: %w", err)
	}
	options = options.withDefaults()
	c := &Client{options: options, gate: newGate(options)}
	c.pool = &pool{servers: servers, options: options, login: login, gate: c.gate}
	first, err := c.pool.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("metastore: %w", err)
	}
	c.pool.put(ctx, first)
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.checkCatalog(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// checkCatalog keeps a server without catalogs from answering with the tables of the only one it has.
func (c *Client) checkCatalog(ctx context.Context) error {
	catalog := c.options.Catalog
	if catalog == "" {
		return nil
	}
	err := c.getCatalog(ctx, catalog)
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if catalog != defaultCatalog {
		return fmt.Errorf("metastore: catalog %q was asked for, but the server is older than Hive 3 and has no catalogs", catalog)
	}
	c.options.Catalog = ""
	return nil
}

func (c *Client) getCatalog(ctx context.Context, catalog string) error {
	return c.read(ctx, "get catalog "+catalog, func(ctx context.Context, hive *wire.HiveClient) error {
		_, err := hive.GetCatalog(ctx, &wire.CatalogRequest{Name: catalog})
		return err
	})
}

// Close interrupts the calls in flight, stops all heartbeats and closes the connections. Release locks first.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.heartbeats.Wait()
	c.pool.close()
	return nil
}

// Config returns a setting of the server, or fallback if it has none. Servers reveal only keys that start with
// "hive", "hdfs", "mapred" or "metastore".
func (c *Client) Config(ctx context.Context, key, fallback string) (string, error) {
	return fetch(ctx, c, "get setting "+key, func(ctx context.Context, hive *wire.HiveClient) (string, error) {
		return hive.GetConfigValue(ctx, key, fallback)
	})
}

// NullPartitionName returns the partition value that stands for null on this server. It asks at most once a minute.
func (c *Client) NullPartitionName(ctx context.Context) (string, error) {
	const key = "hive.exec.default.partition.name"
	if name, ok := c.traits.recall(key); ok {
		return name, nil
	}
	name, err := c.Config(ctx, key, DefaultPartitionName)
	if err == nil {
		c.traits.learn(key, name)
	}
	return name, err
}

// inCatalog adds the catalog to a database name, for the calls that have no other place for it.
func (c *Client) inCatalog(database string) string {
	if c.options.Catalog == "" {
		return database
	}
	return "@" + c.options.Catalog + "#" + database
}

// callMode says how a call may be made.
type callMode struct {
	once   bool // it must not be sent twice
	urgent bool // it must not queue behind other calls
	alone  bool // it joins or checks the server's queue of locks
}

func (c *Client) read(ctx context.Context, what string, call rpc) error {
	return c.do(ctx, what, callMode{}, call)
}

func (c *Client) write(ctx context.Context, what string, call rpc) error {
	return c.do(ctx, what, callMode{once: true}, call)
}

// fetch is a read with a result.
func fetch[T any](ctx context.Context, c *Client, what string, call func(context.Context, *wire.HiveClient) (T, error)) (T, error) {
	var result T
	err := c.read(ctx, what, func(ctx context.Context, hive *wire.HiveClient) (err error) {
		result, err = call(ctx, hive)
		return err
	})
	return result, err
}

func (c *Client) do(ctx context.Context, what string, mode callMode, call rpc) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(ErrClosed) })()
	if c.life.Err() != nil {
		cancel(ErrClosed)
	}
	pauses := newBackoff(20*time.Millisecond, 2*time.Second)
	var giveUp time.Time
	for {
		retry, err := c.attempt(ctx, mode, call)
		if err == nil {
			return nil
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.options.RetryFor)
		}
		if retry && ctx.Err() == nil && time.Now().Before(giveUp) {
			interrupted := sleep(ctx, pauses.NextBackOff())
			if interrupted == nil {
				continue
			}
			err = fmt.Errorf("%w, after: %w", interrupted, err)
		}
		// A context's cause need not wrap its error, which is what callers test for.
		if stopped := ctx.Err(); stopped != nil && !errors.Is(err, stopped) && errors.Is(err, context.Cause(ctx)) && c.life.Err() == nil {
			err = fmt.Errorf("%w: %w", stopped, err)
		}
		return fmt.Errorf("metastore: %s: %w", what, err)
	}
}

func (c *Client) attempt(ctx context.Context, mode callMode, call rpc) (retry bool, err error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	leave, err := c.gate.enter(ctx, mode)
	if err != nil {
		return false, err
	}
	defer leave()
	conn, err := c.pool.get(ctx, mode.once)
	if err != nil {
		// Repeating a wrong password can lock the account. A ticket cache may be in the middle of its renewal.
		return c.options.Password == "" || !errors.Is(err, ErrAuthentication), err
	}
	defer c.pool.put(ctx, conn)
	running := ctx
	if mode.once && mode.alone {
		// Without its reply, a lock that the server has yet to record could not be released.
		var cancel context.CancelFunc
		running, cancel = safego.Linger(ctx, lockReplyGrace)
		defer cancel()
	}
	if err = conn.run(running, c.options.Timeout, call); err != nil && mode.once {
		if !is[*serverError](err) {
			// As long as a killed run's lock holds the next run back.
			err = unanswered{err, min(c.options.RetryFor, staleAfter*defaultHeartbeat)}
		}
		return false, writeFailure(err)
	}
	return !is[*serverError](err), err
}

func newBackoff(first, longest time.Duration) *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = min(first, longest), longest
	return pauses
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
