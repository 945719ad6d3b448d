package protocol

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"knockon.dev/go/internal/pb"
)

const (
	// A pull can be lost, so it is repeated this often.
	pullInterval = 5 * time.Second
	// The pause before NATS or an indexer is tried again.
	retryInterval = 250 * time.Millisecond
)

// Bus is the process's connection to NATS.
type Bus struct {
	conn *nats.Conn

	mu sync.Mutex
	// pulls ends with the connection, as their offers may have been lost with it.
	pulls      context.Context
	abortPulls context.CancelFunc
}

// Connect keeps a connection until ctx ends. It does not wait for a server.
func Connect(ctx context.Context, settings Settings, log logr.Logger) (*Bus, error) {
	bus := &Bus{}
	bus.restartPulls()
	options := []nats.Option{
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryInterval),
		nats.ReconnectJitter(retryInterval, retryInterval),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(5 * time.Second),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { bus.restartPulls() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error(err, "NATS reports an error") }),
	}
	if settings.NATSCAFile != "" {
		options = append(options, nats.RootCAs(settings.NATSCAFile))
	}
	if user := settings.NATSUser; user != "" {
		options = append(options, nats.CustomInboxPrefix("_INBOX."+user), nats.UserInfoHandler(func() (string, string) {
			password, err := ReadCredential(settings.NATSPasswordFile)
			if err != nil {
				log.Error(err, "Cannot read the password for NATS")
			}
			return user, password
		}))
	}
	var err error
	if bus.conn, err = nats.Connect(settings.NATSURL, options...); err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	go func() {
		defer bus.conn.Close()
		leaveIsolatedServers(ctx, bus.conn, log)
	}()
	return bus, nil
}

func (b *Bus) restartPulls() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.abortPulls != nil {
		b.abortPulls()
	}
	b.pulls, b.abortPulls = context.WithCancel(context.Background())
}

// problem says why there is no connection.
func (b *Bus) problem() error {
	if b.conn.IsConnected() {
		return nil
	}
	if err := b.conn.LastError(); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	return errors.New("NATS")
}

// pull takes one wake-up. It returns nil if ctx ends first, or when it is time to ask again.
func (b *Bus) pull(ctx context.Context, subject string) *pb.RunKey {
	key, err := b.awaitOffer(ctx, subject)
	if err != nil {
		Pause(ctx, retryInterval)
	}
	return key
}

func (b *Bus) awaitOffer(ctx context.Context, subject string) (*pb.RunKey, error) {
	b.mu.Lock()
	pulls := b.pulls
	b.mu.Unlock()
	// A second reply comes if an offer crosses a repeated pull.
	replies := make(chan *nats.Msg, 2)
	inbox, err := b.conn.ChanSubscribe(b.conn.NewInbox(), replies)
	if err != nil {
		return nil, err
	}
	// That withdraws the pull.
	defer func() { _ = inbox.Unsubscribe() }()
	for {
		if err := b.conn.PublishRequest(subject, inbox.Subject, nil); err != nil {
			return nil, err
		}
		select {
		case reply := <-replies:
			if reply.Header.Get("Status") != "" {
				return nil, nats.ErrNoResponders
			}
			offer := new(pb.Offer)
			if err := proto.Unmarshal(reply.Data, offer); err != nil || len(offer.Primaries) == 0 {
				return nil, err
			}
			return &pb.RunKey{Operator: offer.Operator, Primary: offer.Primaries[0]}, nil
		case <-ctx.Done():
			return nil, nil
		case <-pulls.Done():
			return nil, nil
		case <-time.After(pullInterval):
		}
	}
}

// Pause waits for a time, and says whether ctx is still alive.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
