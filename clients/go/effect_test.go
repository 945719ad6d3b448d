package knockon

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"knockon.dev/go/internal/kube"
)

func podAt(version, more string) string {
	return fmt.Sprintf(`{"metadata": {"name": "a", "uid": "u", "resourceVersion": %q%s}}`, version, more)
}

func TestTheEffectOfEachAnswer(t *testing.T) {
	const marked, held = `, "deletionTimestamp": "2026-01-01T00:00:00Z"`, `, "finalizers": ["f"]`
	read, status := podAt("1", ""), `{"kind": "Status", "metadata": {}}`
	for name, c := range map[string]struct {
		request, sent, before string
		status                int
		answer                string
		want                  effectKind
		basedOn               string
	}{
		"a create":                   {"POST ", "", "", 201, podAt("2", ""), created, ""},
		"a review":                   {"POST ", "", "", 201, `{"metadata": {}}`, nothing, ""},
		"an unconditional patch":     {"PATCH /a", "{}", read, 200, podAt("3", ""), updated, "1"},
		"an update of the unread":    {"PUT /a/status", podAt("2", ""), "", 200, podAt("3", ""), updated, "2"},
		"a deletion":                 {"DELETE /a", "", read, 200, status, removed, "1"},
		"a deletion with its object": {"DELETE /a", "", read, 200, podAt("2", marked), removed, "1"},
		"a held deletion":            {"DELETE /a", "", read, 202, podAt("2", marked+held), updated, "1"},
		"a graceful deletion":        {"DELETE /a", "", read, 200, podAt("2", marked+`, "deletionGracePeriodSeconds": 30`), updated, "1"},
		"a deletion of the unread":   {"DELETE /a", "", "", 200, status, indirect, ""},
		"the last finalizer":         {"PATCH /a", "", podAt("1", marked+held), 200, podAt("1", marked), removed, "1"},
		"a collection":               {"DELETE ", "", "", 200, "", indirect, ""},
		"an eviction":                {"POST /a/eviction", "", read, 201, "", indirect, ""},
		"a stale read":               {"PUT /a", read, read, 409, status, conflicted, "1"},
		"an older copy":              {"PUT /a", podAt("0", ""), read, 409, status, nothing, ""},
		"a vanished object":          {"PATCH /a", "[]", read, 404, status, conflicted, "1"},
		"a missing subresource":      {"PATCH /a/status", "{}", read, 404, status, nothing, ""},
		"a refusal":                  {"PUT /a", read, read, 422, status, nothing, ""},
		"a server error":             {"PUT /a", read, read, 504, status, unknown, ""},
		"no answer":                  {"PUT /a", read, read, 0, "", unknown, ""},
		"a garbled answer":           {"PUT /a", read, read, 200, "<html>", unknown, ""},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		req, _ := http.NewRequest(method, "https://api/api/v1/namespaces/n/pods"+path, strings.NewReader(c.sent))
		w := answeredWrite{status: c.status, body: []byte(c.answer)}
		w.request, _ = kube.ParseRequest(&url.URL{Host: "api"}, req)
		if before, err := kube.ParseObject([]byte(c.before)); err == nil {
			w.before = &before
		}
		if got := w.effect(); got.kind != c.want || got.basedOn != c.basedOn {
			t.Errorf("%s: got %+v, want kind %d based on %q", name, got, c.want, c.basedOn)
		}
	}
}

func TestAnEndingTellsNoErrorsTextAndNeverShortensATimer(t *testing.T) {
	secret := errors.New("hunter2")
	conflict := fmt.Errorf("hunter2: %w", apierrors.NewConflict(schema.GroupResource{}, "a", secret))
	for _, c := range []struct {
		failure, readFailure error
		outcome, says        string
		noRetry              bool
	}{
		{nil, nil, "succeeded", "", false},
		{nil, secret, "failed", "a read failed", false},
		{conflict, nil, "conflicted", "Conflict", false},
		{fmt.Errorf("wrapped: %w", secret), nil, "failed", "*errors.errorString", false},
		{reconcile.TerminalError(conflict), nil, "failed", "Conflict", true},
		{reconcile.TerminalError(secret), secret, "failed", "*errors.errorString", false},
	} {
		end := ending(c.failure, c.readFailure, ptr.To(time.Second+time.Nanosecond))
		text := end.Outcome.Error
		if outcomeLabel(end) != c.outcome || end.NoRetry != c.noRetry || !strings.HasPrefix(text, c.says) ||
			strings.Contains(text, "hunter2") || end.GetRequeueAfterMillis() != 1001 {
			t.Errorf("%v: got %v", c.failure, end)
		}
	}
}
