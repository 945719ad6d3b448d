package protocol

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
)

// Look answers a query outside a run, and so wakes nothing. The objects may lack their bodies.
func (i *Indexers) Look(ctx context.Context, operator string, t kube.Type, query *pb.Query) ([]kube.Object, error) {
	var objects []kube.Object
	err := i.LookInParts(ctx, operator, t, query, func(part []kube.Object) error {
		objects = append(objects, part...)
		return nil
	})
	return objects, err
}

// LookInParts is Look for a result that is too large to hold at once.
func (i *Indexers) LookInParts(ctx context.Context, operator string, t kube.Type, query *pb.Query, use func([]kube.Object) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A webhook must have time left to ask the API server instead.
	silence := time.AfterFunc(lookTimeout, cancel)
	defer silence.Stop()
	ctx, indexer, err := i.call(ctx, operator)
	if err != nil {
		return err
	}
	defer indexer.calls.Done()
	parts, err := indexer.Look(ctx, &pb.LookRequest{Operator: operator, TypeKey: TypeKey(t.Resource), Query: query})
	for err == nil {
		var part *pb.LookResponse
		if part, err = parts.Recv(); err == nil {
			silence.Stop()
			err = unpackEach(part.Items, use)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	i.failed(indexer, err)
	return err
}

const (
	lookTimeout = 2 * time.Second
	// How many bodies of a Look are decompressed at a time.
	lookBatch = 256
)

func unpackEach(items []*pb.RunResponse_Item, use func([]kube.Object) error) error {
	for batch := range slices.Chunk(items, lookBatch) {
		objects, err := Unpack(batch...)
		if err == nil {
			err = use(objects)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Trigger stores a request for a run, and says whether the key is known as a primary.
func (i *Indexers) Trigger(ctx context.Context, operator string, key types.NamespacedName, reason string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, indexerTimeout)
	defer cancel()
	ctx, indexer, err := i.call(ctx, operator)
	if err != nil {
		return false, err
	}
	defer indexer.calls.Done()
	answer, err := indexer.Trigger(ctx, &pb.TriggerRequest{
		Key:    &pb.RunKey{Operator: operator, Primary: Name(key)},
		Reason: reason,
	})
	return answer.GetFound(), err
}
