package protocol

import (
	_ "embed"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
)

// A copy of the one in crates/core, since a module can embed only its own files.
//
//go:embed dictionary.txt
var dictionary []byte

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil,
		zstd.WithDecoderDictRaw(0, dictionary), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
})

// Unpack decompresses the items that are whole, and leaves the others without a body.
func Unpack(items ...*pb.RunResponse_Item) ([]kube.Object, error) {
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	objects := make([]kube.Object, len(items))
	for i, item := range items {
		objects[i] = kube.Object{Key: Key(item.Name), Version: item.ResourceVersion}
		if whole := item.GetWhole(); whole != nil {
			if objects[i].JSON, err = decoder.DecodeAll(whole, slices.Clip(item.Head)); err != nil {
				return nil, fmt.Errorf("decompressing %s: %w", objects[i].Key, err)
			}
		}
	}
	return objects, nil
}

// TypeKey is a resource on the wire.
func TypeKey(resource schema.GroupVersionResource) *pb.TypeKey {
	return &pb.TypeKey{Group: resource.Group, Version: resource.Version, Resource: resource.Resource}
}

// Resource undoes TypeKey.
func Resource(key *pb.TypeKey) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: key.GetGroup(), Version: key.GetVersion(), Resource: key.GetResource()}
}

// Name is a key on the wire.
func Name(key types.NamespacedName) *pb.ObjectName {
	return &pb.ObjectName{Namespace: key.Namespace, Name: key.Name}
}

// Key undoes Name.
func Key(name *pb.ObjectName) types.NamespacedName {
	return types.NamespacedName{Namespace: name.GetNamespace(), Name: name.GetName()}
}

// Get asks for one object.
func Get(key types.NamespacedName) *pb.Query {
	return &pb.Query{Question: &pb.Query_Get{Get: Name(key)}}
}

var tests = map[selection.Operator]pb.Requirement_Test{
	selection.Equals:       pb.Requirement_TEST_IN,
	selection.DoubleEquals: pb.Requirement_TEST_IN,
	selection.In:           pb.Requirement_TEST_IN,
	selection.NotEquals:    pb.Requirement_TEST_NOT_IN,
	selection.NotIn:        pb.Requirement_TEST_NOT_IN,
	selection.Exists:       pb.Requirement_TEST_EXISTS,
	selection.DoesNotExist: pb.Requirement_TEST_DOES_NOT_EXIST,
}

// ValidRequirements leaves out those that a cache tolerates and the API server would refuse.
func ValidRequirements(selector labels.Selector) labels.Requirements {
	requirements, _ := selector.Requirements()
	return slices.DeleteFunc(slices.Clone(requirements), func(r labels.Requirement) bool {
		_, err := labels.NewRequirement(r.Key(), r.Operator(), r.ValuesUnsorted())
		return err != nil
	})
}

// Requirements are those of a selector that Knockon can evaluate, so the caller must still apply
// the whole selector.
func Requirements(selector labels.Selector) []*pb.Requirement {
	var known []*pb.Requirement
	for _, r := range ValidRequirements(selector) {
		if test, found := tests[r.Operator()]; found {
			known = append(known, &pb.Requirement{Key: r.Key(), Test: test, Values: r.Values().List()})
		}
	}
	return known
}

// List asks for at least the objects that match, in one namespace or in all.
func List(namespace string, selector labels.Selector) *pb.Query {
	list := &pb.Query_List{Namespace: namespace, Selector: Requirements(selector)}
	return &pb.Query{Question: &pb.Query_List_{List: list}}
}

// Referrers asks for the objects that a primary owns, or that name it at a declared path.
func Referrers(primary types.NamespacedName, uid types.UID) *pb.Query {
	referrers := &pb.Query_Referrers{Primary: Name(primary), Uid: string(uid)}
	return &pb.Query{Question: &pb.Query_Referrers_{Referrers: referrers}}
}

// Indexed asks for the objects that have a value at the path of a declared field index.
func Indexed(namespace, path, value string) *pb.Query {
	indexed := &pb.Query_Indexed{Namespace: namespace, Path: path, Value: value}
	return &pb.Query{Question: &pb.Query_Indexed_{Indexed: indexed}}
}
