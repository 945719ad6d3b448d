package protocol

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/util/cert"

	"knockon.dev/go/internal/pb"
)

const (
	// How long an indexer may take to answer.
	indexerTimeout  = 5 * time.Second
	maxMessageBytes = 16 << 20
	// A process keeps to one indexer for between one and two times this. If it stayed for good, a
	// roll of the indexers would leave every replica on the one that came back first.
	shortestStay = 15 * time.Second
)

// Tokens gives tokens of the operator's ServiceAccount for the audience knockon.dev.
type Tokens interface {
	Token(ctx context.Context, operator string) (string, error)
	// Forget is called when an indexer has refused the last one.
	Forget()
}

// Indexers is the process's connection to one indexer at a time.
type Indexers struct {
	settings Settings
	tokens   Tokens

	mu      sync.Mutex
	next    int
	current *connection
	leaveAt time.Time
}

type connection struct {
	pb.RunServiceClient
	channel *grpc.ClientConn
	address string
	// An indexer that is stopping refuses new calls, and still finishes its runs.
	calls sync.WaitGroup
}

// NewIndexers connects on first use.
func NewIndexers(settings Settings, tokens Tokens) *Indexers {
	// A random start spreads the replicas over the indexers.
	return &Indexers{settings: settings, tokens: tokens, next: rand.IntN(1 << 16)}
}

// call returns the connection and a context that carries the token. End it with calls.Done.
func (i *Indexers) call(ctx context.Context, operator string) (context.Context, *connection, error) {
	ctx, err := i.authorize(ctx, operator)
	if err != nil {
		return nil, nil, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.current == nil {
		if i.current, err = i.dialNext(); err != nil {
			return nil, nil, err
		}
	}
	i.current.calls.Add(1)
	return ctx, i.current, nil
}

func (i *Indexers) authorize(ctx context.Context, operator string) (context.Context, error) {
	token, err := i.tokens.Token(ctx, operator)
	return metadata.NewOutgoingContext(ctx, metadata.Pairs("authorization", "Bearer "+token)), err
}

// rotate moves to a new connection if the stay is over and works approves of it.
func (i *Indexers) rotate(ctx context.Context, operator string, works func(context.Context, *connection) bool) {
	var spare *connection
	i.mu.Lock()
	if time.Now().After(i.leaveAt) {
		// The present connection still works, and a later one reports the same error.
		spare, _ = i.dialNext()
	}
	i.mu.Unlock()
	if spare == nil {
		return
	}
	if ctx, err := i.authorize(ctx, operator); err == nil && works(ctx, spare) {
		i.mu.Lock()
		i.current, spare = spare, i.current
		i.mu.Unlock()
	}
	if spare != nil {
		go spare.close()
	}
}

// dialNext needs the lock.
func (i *Indexers) dialNext() (*connection, error) {
	i.next++
	i.leaveAt = time.Now().Add(shortestStay + rand.N(shortestStay))
	address := i.settings.Indexers[i.next%len(i.settings.Indexers)]
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if file := i.settings.IndexerCAFile; file != "" {
		var err error
		if config.RootCAs, err = cert.NewPool(file); err != nil {
			return nil, fmt.Errorf("KNOCKON_INDEXER_CA_FILE: %w", err)
		}
	}
	channel, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 2 * indexerTimeout, Timeout: indexerTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return nil, fmt.Errorf("the indexer at %s: %w", address, err)
	}
	return &connection{RunServiceClient: pb.NewRunServiceClient(channel), channel: channel, address: address}, nil
}

// failed moves on to another indexer, if that could help.
func (i *Indexers) failed(c *connection, err error) {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied:
		i.tokens.Forget()
	case codes.Unavailable, codes.DeadlineExceeded:
		i.leave(c)
	}
}

// leave makes the next call use a new connection, which behind a Service can lead to another indexer.
func (i *Indexers) leave(c *connection) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if c == nil || c != i.current {
		return
	}
	i.current = nil
	go c.close()
}

func (c *connection) close() {
	c.calls.Wait()
	_ = c.channel.Close()
}

// Close ends the connection once its calls have ended.
func (i *Indexers) Close() {
	i.mu.Lock()
	current := i.current
	i.mu.Unlock()
	i.leave(current)
}
