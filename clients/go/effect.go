package knockon

import (
	"net/http"

	"k8s.io/utils/ptr"

	"knockon.dev/go/internal/kube"
)

// answeredWrite is a request that may change something, and what became of it.
type answeredWrite struct {
	request kube.Request
	// before is the object as the run last saw it, or nil.
	before *kube.Object
	// status is 0 if there was no answer.
	status int
	body   []byte
}

type effectKind int

const (
	// unknown means that the write may or may not have landed.
	unknown effectKind = iota
	// nothing was stored.
	nothing
	// conflicted means that the object is no longer at the version basedOn.
	conflicted
	created
	updated
	removed
	// indirect means that it landed, and that the answer does not show the result.
	indirect
)

type effect struct {
	kind    effectKind
	basedOn string
	// after is set for a creation or an update.
	after *kube.Object
}

// answersWithObject is false for a scale, an eviction or the deletion of a collection, for example.
func (w answeredWrite) answersWithObject() bool {
	r := w.request
	return (r.Subresource == "" || r.Subresource == "status") && (r.Key.Name != "" || r.Method == http.MethodPost)
}

func (w answeredWrite) effect() effect {
	var read string
	if w.before != nil {
		read = w.before.Version
	}
	switch {
	case w.status == 0 || w.status >= http.StatusInternalServerError:
		return effect{kind: unknown}
	case w.status >= http.StatusMultipleChoices:
		return w.refusal(read)
	case !w.answersWithObject():
		return effect{kind: indirect}
	}

	// A deletion is answered with a Status, or with the object as it last was.
	isDeletion := w.request.Method == http.MethodDelete
	after, err := kube.ParseObject(w.body)
	metadata, _ := after.Metadata()
	lingers := metadata.DeletionTimestamp != nil && (len(metadata.Finalizers) > 0 || ptr.Deref(metadata.DeletionGracePeriodSeconds, 0) > 0)
	switch {
	case err != nil:
		return effect{kind: unknown}
	case !lingers && (isDeletion || (metadata.DeletionTimestamp != nil && w.heldFinalizers())):
		if read == "" {
			return effect{kind: indirect}
		}
		return effect{kind: removed, basedOn: read}
	case metadata.Name == "" || metadata.UID == "" || after.Version == "":
		// A review, which is answered and not stored.
		return effect{kind: nothing}
	case w.status == http.StatusCreated:
		return effect{kind: created, after: &after}
	case read == "":
		return effect{kind: updated, basedOn: w.request.Precondition(), after: &after}
	}
	return effect{kind: updated, basedOn: read, after: &after}
}

func (w answeredWrite) heldFinalizers() bool {
	if w.before == nil {
		return false
	}
	metadata, _ := w.before.Metadata()
	return len(metadata.Finalizers) > 0
}

// refusal is a conflict only if it shows that the version which the run read is out of date. A write
// from an older copy, or a clash of field managers, does not.
func (w answeredWrite) refusal(read string) effect {
	isStale := w.status == http.StatusConflict && w.request.Precondition() == read
	isGone := w.status == http.StatusNotFound && w.request.Subresource == ""
	if read != "" && (isStale || isGone) {
		return effect{kind: conflicted, basedOn: read}
	}
	return effect{kind: nothing}
}
