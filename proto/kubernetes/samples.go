package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	certificates "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const awkward = "<a> & \"b\" \\ \n\t\x01\b\f\x7f é \u2028\u2029 🙂"

var moment = time.Date(2026, 1, 2, 3, 4, 5, 60_000_000, time.UTC)

// What to give the types that have an encoding of their own.
var examples = []any{
	[]byte{0, 255, 254},
	certificates.ExtraValue{}, certificates.ExtraValue{"a", awkward},
	intstr.FromInt32(-3), intstr.FromString(awkward),
	*metav1.NewFieldsV1(`{"f:<":{}}`),
	metav1.NewMicroTime(moment),
	metav1.NewTime(moment),
	resource.MustParse("1500m"),
	runtime.RawExtension{Raw: []byte("{ \"a b\\\" \": [1,\n 2.0, \"<\\\\\" ] }")},
}

// A filler sets every part of an object, except that it leaves some at their zero values.
type filler struct {
	random      *rand.Rand
	zeroPercent int
	// Some types contain themselves.
	listsLeft int
}

// writeSamples prints a line for each: the protobuf in base64, a space, and the JSON.
func writeSamples(out io.Writer, kinds []kind) error {
	binary, text := protobuf.NewSerializer(nil, nil), json.NewSerializerWithOptions(nil, nil, nil, json.SerializerOptions{})
	random := rand.New(rand.NewPCG(1, 1))
	for _, kind := range kinds {
		for _, zeroPercent := range []int{0, 0, 10, 10, 10, 30, 30, 30, 30, 60, 60, 100} {
			made := reflect.New(kind.goType)
			filler{random, zeroPercent, 5}.fill(made.Elem())
			stored, err := made.Interface().(interface{ Marshal() ([]byte, error) }).Marshal()
			if err != nil {
				return err
			}
			// What the API server sends, it has read from protobuf.
			object := reflect.New(kind.goType).Interface().(runtime.Object)
			if err := object.(interface{ Unmarshal([]byte) error }).Unmarshal(stored); err != nil {
				return err
			}
			asJSON, err := runtime.Encode(text, object)
			if err != nil {
				return err
			}
			object.GetObjectKind().SetGroupVersionKind(kind.name)
			asProtobuf, err := runtime.Encode(binary, object)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(out, "%s %s", base64.StdEncoding.EncodeToString(asProtobuf), asJSON); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f filler) fill(value reflect.Value) {
	if f.random.IntN(100) < f.zeroPercent {
		return
	}
	fitting := slices.DeleteFunc(slices.Clone(examples), func(it any) bool { return reflect.TypeOf(it) != value.Type() })
	if len(fitting) > 0 {
		value.Set(reflect.ValueOf(fitting[f.random.IntN(len(fitting))]))
		return
	}
	switch value.Kind() {
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int32, reflect.Int64:
		value.SetInt(int64(f.random.Uint64()) >> (64 - value.Type().Bits()))
	case reflect.String:
		value.SetString(fmt.Sprint(f.random.IntN(1000), awkward[:f.random.IntN(2)*len(awkward)]))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		f.fill(value.Elem())
	case reflect.Slice:
		count := min(f.listsLeft, 1+f.random.IntN(2))
		f.listsLeft--
		value.Set(reflect.MakeSlice(value.Type(), count, count))
		for _, item := range value.Seq2() {
			f.fill(item)
		}
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		for range 2 {
			key, item := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
			f.fill(key)
			f.fill(item)
			value.SetMapIndex(key, item)
		}
	case reflect.Struct:
		for _, member := range value.Fields() {
			f.fill(member)
		}
	}
}
