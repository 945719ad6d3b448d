// The benchmark's operator on controller-runtime. See ../src/lib.rs for what it must do.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	knockon "knockon.dev/go"
)

const concurrency = 8

func main() {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	operator := os.Getenv("BENCH_OPERATOR")
	journal, err := os.OpenFile(os.Getenv("BENCH_JOURNAL"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	kubeconfig, err := os.ReadFile(os.Getenv("BENCH_KUBECONFIG"))
	if err != nil {
		return err
	}
	cluster, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return err
	}
	// No client-side rate limit, and no compression, which only costs CPU on a fast network.
	cluster.QPS = -1
	cluster.DisableCompression = true

	scheme := runtime.NewScheme()
	version := schema.GroupVersion{Group: operator + ".bench.knockon.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &App{}, &AppList{})
	metav1.AddToGroupVersion(scheme, version)
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)); err != nil {
		return err
	}

	// Without KNOCKON_INDEXER_URL, this is the stock manager.
	mgr, err := knockon.NewManager(cluster, manager.Options{
		Scheme: scheme,
		Cache: cache.Options{
			DefaultTransform:             cache.TransformStripManagedFields(),
			DefaultUnsafeDisableDeepCopy: new(true),
		},
		Client: client.Options{
			Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}},
		},
		Controller: config.Controller{
			MaxConcurrentReconciles: concurrency,
			// A standby fills its caches before it is elected.
			EnableWarmup: new(true),
		},
		LeaderElection:          os.Getenv("BENCH_LEADER_ELECTION") == "true",
		LeaderElectionNamespace: "default",
		LeaderElectionID:        "controller-runtime-" + operator,
		Metrics:                 metrics.Options{BindAddress: "0"},
	}, knockon.Name(operator), knockon.Stateless())
	if err != nil {
		return err
	}
	ctx := signals.SetupSignalHandler()
	register := (&reconciler{mgr.GetClient(), journal}).register
	if strings.HasPrefix(operator, "sites") {
		register = (&siteReconciler{mgr.GetClient()}).register
	}
	if err := register(ctx, mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
