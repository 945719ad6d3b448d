package knockon

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/kube"
	"knockon.dev/go/internal/pb"
	"knockon.dev/go/internal/scope"
)

func watching(handler toolscache.ResourceEventHandlerFuncs) (*handlers, *objectType) {
	h, pods := &handlers{}, &objectType{scope: scope.New(cache.Options{}, cache.ByObject{}, true)}
	h.register(pods, watch{&corev1.Pod{}, handler})
	return h, pods
}

func pod(version string) *kube.Object {
	return &kube.Object{Version: version, JSON: []byte(podAt(version, ""))}
}

func TestTheEventsThatAGateStandsFor(t *testing.T) {
	var shown []string
	version := func(object any) string { return object.(client.Object).GetResourceVersion() }
	h, pods := watching(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { shown = append(shown, "+"+version(object)) },
		UpdateFunc: func(before, after any) { shown = append(shown, fmt.Sprint(version(before), ">", version(after))) },
		DeleteFunc: func(object any) { shown = append(shown, "-"+version(object)) },
	})
	for _, c := range []struct {
		unseen, changed   bool
		previous, current *kube.Object
		want              []string
	}{
		{true, false, nil, pod("1"), []string{"+1"}},
		{true, false, pod("1"), pod("1"), []string{"+1"}},
		{true, false, pod("1"), nil, []string{"+1", "-1"}},
		{true, true, pod("1"), pod("2"), []string{"+2", "1>2"}},
		{false, true, pod("1"), pod("2"), []string{"1>2"}},
		{false, true, nil, pod("2"), []string{"+2", ">2"}},
		{false, true, pod("1"), nil, []string{"-1"}},
		{false, false, nil, pod("1"), nil},
	} {
		shown = nil
		h.deliver(primaryEvents(pods, &pb.RunResponse_Gate{Unseen: c.unseen, Changed: c.changed}, c.previous, c.current)...)
		if !slices.Equal(shown, c.want) {
			t.Errorf("got %q, want %q", shown, c.want)
		}
	}
}

func TestAVerdictHasOnlyWhatTheHandlerQueuedAndSurvivesItsPanic(t *testing.T) {
	var h *handlers
	h, pods := watching(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) {
		h.capture(client.ObjectKey{Name: "own"}, 0)
		captured := make(chan bool)
		go func() { captured <- h.capture(client.ObjectKey{Name: "from a channel"}, 0) }()
		if <-captured {
			t.Error("another source's request was captured")
		}
		panic("on purpose")
	}})
	v := h.deliver(event{of: pods, new: pod("1")})
	if _, found := v.queued[client.ObjectKey{Name: "own"}]; !found || len(v.queued) != 1 || !v.failed {
		t.Errorf("got %+v", v)
	}
}
