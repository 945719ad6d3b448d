package knockon

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// The manager's default.
const renewDeadline = 10 * time.Second

// lazyLease keeps a stateless operator out of the election until something needs a leader. That is
// not known when the manager is made.
type lazyLease struct {
	resourcelock.Interface
	once     sync.Once
	required chan struct{}
}

func newLazyLease() *lazyLease { return &lazyLease{required: make(chan struct{})} }

// bind makes the lock that the stock manager would have made.
func (l *lazyLease) bind(config *rest.Config, options manager.Options, stock manager.Manager) (err error) {
	if l.Interface = options.LeaderElectionResourceLockInterface; l.Interface != nil {
		return nil
	}
	if options.LeaderElectionConfig != nil {
		config = options.LeaderElectionConfig
	}
	election := leaderelection.Options{
		LeaderElection:             true,
		LeaderElectionResourceLock: options.LeaderElectionResourceLock,
		LeaderElectionID:           options.LeaderElectionID,
		LeaderElectionNamespace:    options.LeaderElectionNamespace,
		RenewDeadline:              ptr.Deref(options.RenewDeadline, renewDeadline),
	}
	// Not every release has these.
	if labels := reflect.ValueOf(options).FieldByName("LeaderElectionLabels"); labels.IsValid() {
		reflect.ValueOf(&election).Elem().FieldByName("LeaderLabels").Set(labels)
	}
	l.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(config), stock, election)
	return err
}

// require does nothing for a nil lease.
func (l *lazyLease) require() {
	if l != nil {
		l.once.Do(func() { close(l.required) })
	}
}

// Get is the first step of every attempt to become the leader.
func (l *lazyLease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	select {
	case <-l.required:
		return l.Interface.Get(ctx)
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

type hasCache interface{ GetCache() cache.Cache }

// needsLeader sorts runnables as the stock manager does.
func needsLeader(runnable manager.Runnable) bool {
	switch runnable := runnable.(type) {
	case hasCache, webhook.Server:
		return false
	case manager.LeaderElectionRunnable:
		return runnable.NeedLeaderElection()
	}
	return true
}
