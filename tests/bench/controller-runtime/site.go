package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const instanceLabel = "app.kubernetes.io/instance"

// siteReconciler is the operator of the realistic workload.
type siteReconciler struct {
	client.Client
}

func (r *siteReconciler) register(_ context.Context, mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&App{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.appOf)).
		Complete(reconcile.AsReconciler(r.Client, r))
}

// appOf wakes the App that a Pod's label names, if this operator has one.
func (r *siteReconciler) appOf(ctx context.Context, pod client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[instanceLabel]}
	if r.Get(ctx, key, &App{}) != nil {
		return nil
	}
	return []reconcile.Request{{NamespacedName: key}}
}

func (r *siteReconciler) Reconcile(ctx context.Context, app *App) (done reconcile.Result, err error) {
	var deployment appsv1.Deployment
	if err := r.Get(ctx, client.ObjectKeyFromObject(app), &deployment); err != nil {
		return done, err
	}
	if *deployment.Spec.Replicas != app.Spec.Replicas {
		scaled := deployment.DeepCopy()
		scaled.Spec.Replicas = new(app.Spec.Replicas)
		if err := r.Patch(ctx, scaled, client.MergeFrom(&deployment)); err != nil {
			return done, err
		}
	}
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(app.Namespace), client.MatchingLabels{instanceLabel: app.Name}); err != nil {
		return done, err
	}
	rollout := Rollout{AvailableReplicas: deployment.Status.AvailableReplicas}
	for i := range pods.Items {
		for _, container := range pods.Items[i].Status.ContainerStatuses {
			rollout.Restarts += container.RestartCount
		}
	}
	return done, setStatus(ctx, r, app, AppStatus{Rollout: rollout})
}
