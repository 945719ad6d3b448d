package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	contentKey  = "content"
	byConfigMap = "spec.configMap"
	bySecret    = "spec.secret"
)

type reconciler struct {
	client.Client
	journal *os.File
}

func (r *reconciler) register(ctx context.Context, mgr manager.Manager) error {
	for field, extract := range map[string]client.IndexerFunc{
		byConfigMap: func(o client.Object) []string { return []string{o.(*App).Spec.ConfigMap} },
		bySecret:    func(o client.Object) []string { return []string{o.(*App).Spec.Secret} },
	} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, &App{}, field, extract); err != nil {
			return err
		}
	}
	return builder.ControllerManagedBy(mgr).
		For(&App{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.ConfigMap{}, r.readers(byConfigMap)).
		WatchesMetadata(&corev1.Secret{}, r.readers(bySecret)).
		Complete(reconcile.AsReconciler(r.Client, r))
}

// readers wakes the Apps that name an object in the indexed field.
func (r *reconciler) readers(field string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		var apps AppList
		if err := r.List(ctx, &apps, client.InNamespace(o.GetNamespace()), client.MatchingFields{field: o.GetName()}); err != nil {
			log.FromContext(ctx).Error(err, "cannot look up readers")
		}
		for i := range apps.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&apps.Items[i])})
		}
		return requests
	})
}

func (r *reconciler) Reconcile(ctx context.Context, app *App) (done reconcile.Result, err error) {
	var configMap corev1.ConfigMap
	if err := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.ConfigMap}, &configMap); err != nil {
		return done, err
	}
	configMapAt := time.Now()
	var secret corev1.Secret
	if err := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.Secret}, &secret); err != nil {
		return done, err
	}
	secretAt := time.Now()

	status := AppStatus{ConfigMap: checksum([]byte(configMap.Data[contentKey])), Secret: checksum(secret.Data[contentKey])}
	if _, err := fmt.Fprintln(r.journal, os.Getpid(), app.Name,
		configMapAt.UnixMicro(), status.ConfigMap, secretAt.UnixMicro(), status.Secret); err != nil {
		return done, err
	}
	time.Sleep(time.Duration(app.Spec.WorkMillis) * time.Millisecond)
	return done, setStatus(ctx, r, app, status)
}

func setStatus(ctx context.Context, c client.Client, app *App, status AppStatus) error {
	if status == app.Status {
		return nil
	}
	updated := app.DeepCopyObject().(*App)
	updated.Status = status
	return c.Status().Patch(ctx, updated, client.MergeFrom(app))
}

func checksum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:8])
}
