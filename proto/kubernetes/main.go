// Command kubernetes describes the built-in types of Kubernetes, so that the watcher can turn their
// protobuf into the API server's JSON.
//
//	go run . schema    prints the description
//	go run . samples   prints objects of every kind in both encodings, to test it with
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// The releases of Kubernetes whose JSON is as these Go types would write it. To check one, compare the
// schema that its own types give. The two may differ only in fields that one of them lacks, and that
// are not nullable.
const oldestMinor, newestMinor = 34, 37

// These kinds stay in JSON.
var leftOut = []string{
	// Their JSON differs among those releases.
	"PodCertificateRequest", "ResourceSlice",
	// Its claim templates have an apiVersion and a kind, which protobuf does not carry.
	"StatefulSet",
}

type kind struct {
	name   schema.GroupVersionKind
	goType reflect.Type
}

func main() {
	if err := run(os.Stdout, strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(out io.Writer, command string) error {
	switch command {
	case "schema":
		return writeSchema(out, kinds())
	case "samples":
		return writeSamples(out, kinds())
	default:
		return errors.New("say `schema` or `samples`")
	}
}

// kinds returns whatever a watch can send.
func kinds() []kind {
	found := []kind{
		{corev1.SchemeGroupVersion.WithKind("Status"), reflect.TypeFor[metav1.Status]()},
		{metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"), reflect.TypeFor[metav1.PartialObjectMetadata]()},
	}
	for name, goType := range scheme.Scheme.AllKnownTypes() {
		// An alpha version may be laid out differently in each release.
		if strings.Contains(name.Version, "alpha") || slices.Contains(leftOut, name.Kind) {
			continue
		}
		canBeListed := scheme.Scheme.Recognizes(name.GroupVersion().WithKind(name.Kind + "List"))
		if _, isObject := goType.FieldByName("ObjectMeta"); isObject && canBeListed && isServed(goType) {
			found = append(found, kind{name, goType})
		}
	}
	slices.SortFunc(found, func(a, b kind) int { return strings.Compare(a.name.String(), b.name.String()) })
	return found
}

func isServed(goType reflect.Type) bool {
	lifecycle, ends := reflect.New(goType).Interface().(interface{ APILifecycleRemoved() (int, int) })
	if !ends {
		return true
	}
	_, removedIn := lifecycle.APILifecycleRemoved()
	return removedIn > oldestMinor
}
