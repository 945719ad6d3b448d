package knockon

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	runsEnded       = counter("runs_total", "Runs ended", "operator", "cause", "outcome")
	undeclaredReads = counter("undeclared_reads_total", "Cached reads of a type that is no input, which go to the API server", "type")
	strayTriggers   = counter("stray_triggers_total", "Queued requests that name no known primary", "operator")
	auditMisses     = counter("audit_misses_total", "Requests that an informer queued and Knockon did not wake", "operator")
)

// counter has no series until it is used, so the stock manager's metrics stay as they were.
func counter(name, help string, labels ...string) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "knockon", Name: name, Help: help}, labels)
	metrics.Registry.MustRegister(vector)
	return vector
}
