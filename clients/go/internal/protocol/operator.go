package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"knockon.dev/go/internal/pb"
)

const checkInterval = time.Second

// ErrUndeclared means that the stored OperatorInputs does not cover what the replica needs.
var ErrUndeclared = errors.New("the declarations that KNOCKON_DECLARE=print gives")

// Replica is what a process says of itself.
type Replica struct {
	ID       uint64
	Revision string
	Build    string
}

// Operator takes the work of one OperatorInputs.
type Operator struct {
	Name     string
	Replica  Replica
	Indexers *Indexers
	Bus      *Bus
	// Needs is the spec that the replica would declare, as JSON.
	Needs []byte
	Log   logr.Logger

	pulling atomic.Int32

	mu      sync.Mutex
	subject string
	// route ends when the subject changes.
	route    context.Context
	endRoute context.CancelFunc
	problem  error
	warning  string
}

// Follow asks an indexer whether the operator can run, until ctx ends.
func (o *Operator) Follow(ctx context.Context) {
	for pause := time.Duration(0); Pause(ctx, pause); {
		answer, err := o.ask(ctx)
		if err == nil {
			answer = cmp.Or(o.askAnother(ctx), answer)
		}
		if ctx.Err() != nil {
			return
		}
		changed := o.note(answer, err)
		// Most waits are short, so they are checked more often at first.
		if pause = min(2*pause, checkInterval); err == nil {
			pause = checkInterval
		} else if changed {
			pause = retryInterval / 5
		}
	}
}

func (o *Operator) ask(ctx context.Context) (*pb.GetOperatorResponse, error) {
	// A replica that can take no work must not be counted.
	if err := o.Bus.problem(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, indexerTimeout)
	defer cancel()
	ctx, indexer, err := o.Indexers.call(ctx, o.Name)
	if err != nil {
		return nil, err
	}
	defer indexer.calls.Done()
	answer, err := indexer.GetOperator(ctx, o.request())
	switch {
	case status.Code(err) == codes.FailedPrecondition:
		return nil, fmt.Errorf("%w: %s", ErrUndeclared, status.Convert(err).Message())
	case err != nil:
		o.Indexers.failed(indexer, err)
		return nil, fmt.Errorf("the indexer at %s: %s", indexer.address, status.Convert(err).Message())
	case answer.WaitingFor != "":
		// This indexer may be the only one that is behind.
		o.Indexers.leave(indexer)
		return nil, errors.New(answer.WaitingFor)
	}
	return answer, nil
}

// askAnother moves to another indexer if that is due and it can run the operator, and gives its answer.
func (o *Operator) askAnother(ctx context.Context) (answer *pb.GetOperatorResponse) {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	o.Indexers.rotate(ctx, o.Name, func(ctx context.Context, indexer *connection) bool {
		if got, err := indexer.GetOperator(ctx, o.request()); err == nil && got.WaitingFor == "" {
			answer = got
		}
		return answer != nil
	})
	return answer
}

func (o *Operator) request() *pb.GetOperatorRequest {
	return &pb.GetOperatorRequest{
		Operator: o.Name,
		Replica:  o.Replica.ID,
		Revision: o.Replica.Revision,
		Build:    o.Replica.Build,
		Needs:    o.Needs,
	}
}

// note keeps an answer, and says whether it is the first of its kind in a row.
func (o *Operator) note(answer *pb.GetOperatorResponse, problem error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if problem != nil && (o.problem == nil || o.problem.Error() != problem.Error()) {
		o.Log.Info("Waiting for " + problem.Error())
	} else if problem == nil && o.subject == "" {
		o.Log.Info("Ready for work")
	}
	if warning := answer.GetWarning(); warning != "" && warning != o.warning {
		o.Log.Info(warning)
	}
	if answer.GetPullSubject() != o.subject {
		if o.endRoute != nil {
			o.endRoute()
		}
		o.route, o.endRoute = context.WithCancel(context.Background())
	}
	changed := (problem == nil) != (o.problem == nil)
	o.subject, o.warning, o.problem = answer.GetPullSubject(), answer.GetWarning(), problem
	return changed
}

// Problem is what the operator waits for, or nil if it can run.
func (o *Operator) Problem() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.subject == "" && o.problem == nil {
		return errors.New("an indexer's first answer")
	}
	return o.problem
}

// HasFreeSlot says whether some caller of Next is waiting for a wake-up.
func (o *Operator) HasFreeSlot() bool { return o.pulling.Load() > 0 }

// Wait returns true once the operator can run, or false if ctx ends first.
func (o *Operator) Wait(ctx context.Context) bool {
	for ctx.Err() == nil {
		if o.Problem() == nil {
			return true
		}
		Pause(ctx, retryInterval/5)
	}
	return false
}

// pull takes one wake-up. It returns nil if the replica moves to another indexer first.
func (o *Operator) pull(ctx context.Context) *pb.RunKey {
	o.mu.Lock()
	subject, route := o.subject, o.route
	o.mu.Unlock()
	if subject == "" {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(route, cancel)()
	o.pulling.Add(1)
	defer o.pulling.Add(-1)
	return o.Bus.pull(ctx, subject)
}

// Next waits for a primary and claims it. It returns nil if ctx ends first.
func (o *Operator) Next(ctx context.Context) *Session {
	for o.Wait(ctx) {
		key := o.pull(ctx)
		if key.GetOperator() != o.Name {
			continue
		}
		session, err := o.begin(ctx, key)
		if session != nil {
			return session
		}
		if err != nil {
			o.Log.V(1).Info("Cannot begin a run", "primary", Key(key.Primary), "reason", err.Error())
			Pause(ctx, retryInterval)
		}
	}
	return nil
}

// begin returns no session and no error if there is nothing to do.
func (o *Operator) begin(ctx context.Context, key *pb.RunKey) (*Session, error) {
	// A run that is under way at shutdown still needs its stream.
	ctx, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	silence := time.AfterFunc(indexerTimeout, func() { abort(errors.New("the indexer does not answer")) })
	defer silence.Stop()
	call, indexer, err := o.Indexers.call(ctx, o.Name)
	if err != nil {
		abort(err)
		return nil, err
	}
	context.AfterFunc(ctx, indexer.calls.Done)
	var session *Session
	stream, err := indexer.Run(call)
	if err == nil {
		session, err = Begin(ctx, abort, stream, &pb.RunRequest_Begin{
			Key:      key,
			Revision: o.Replica.Revision,
			Build:    o.Replica.Build,
			Gate:     true,
		})
	}
	if session == nil {
		abort(err)
		o.Indexers.failed(indexer, err)
	}
	return session, err
}
