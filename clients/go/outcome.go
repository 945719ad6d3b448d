package knockon

import (
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"knockon.dev/go/internal/pb"
)

var errPanicked = errors.New("panic")

// ending turns a reconcile's result into an End. A read that failed may not be on record, so it
// fails the run even if the operator went on.
func ending(failure, readFailure error, timer *time.Duration) *pb.RunRequest_End {
	end := &pb.RunRequest_End{Outcome: &pb.Outcome{Kind: pb.Outcome_KIND_FAILED}}
	if timer != nil {
		// Rounding down would run the primary just before the time that it waits for.
		end.RequeueAfterMillis = ptr.To(uint64(timer.Milliseconds()) + uint64(min(*timer%time.Millisecond, 1)))
	}
	switch {
	case failure == nil && readFailure == nil:
		end.Outcome.Kind = pb.Outcome_KIND_SUCCEEDED
		return end
	case failure == nil:
		end.Outcome.Error = "a read failed: " + category(readFailure)
		return end
	case errors.Is(failure, reconcile.TerminalError(nil)):
		end.NoRetry = readFailure == nil
	case apierrors.IsConflict(failure) || apierrors.IsAlreadyExists(failure):
		end.Outcome.Kind = pb.Outcome_KIND_CONFLICTED
	}
	end.Outcome.Error = category(failure)
	return end
}

// category is all that is told of an error, since its text may hold a secret.
func category(err error) string {
	if reason := apierrors.ReasonForError(err); reason != metav1.StatusReasonUnknown {
		return fmt.Sprintf("%s; the operator's log has the text", reason)
	}
	if errors.Is(err, errPanicked) {
		return "a panic; the operator's log has the text"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("%T; the operator's log has the text", err)
}

func outcomeLabel(end *pb.RunRequest_End) string {
	if end.Pass {
		return "passed"
	}
	return strings.ToLower(strings.TrimPrefix(end.Outcome.Kind.String(), "KIND_"))
}

func causeLabel(cause *pb.Cause) string {
	return strings.ToLower(strings.TrimPrefix(cause.GetKind().String(), "KIND_"))
}
