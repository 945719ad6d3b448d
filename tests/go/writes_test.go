package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	knockon "knockon.dev/go"
)

func TestARunSeesItsOwnWritesAndThoseThatNoHandlerWantsWakeNothing(t *testing.T) {
	inModes(t, func(w *world) {
		w.widget("a", "")
		w.start(operator{knockon: []knockon.Option{knockon.Reads(&corev1.ConfigMap{})}, reconcile: func(ctx context.Context, p *pass) error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "x", Labels: map[string]string{"by": "a"}}}
			partial := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: object.ObjectMeta}
			review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: w.namespace}}
			merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
			var seen []string
			for _, write := range []func() error{
				func() error { return p.Create(ctx, object.DeepCopy(), client.DryRunAll) },
				func() error { return errors.Join(p.Create(ctx, review), p.Create(ctx, object)) },
				func() error { object.Data = map[string]string{"value": "1"}; return p.Update(ctx, object) },
				func() error { return p.Patch(ctx, partial, merge(`{"data": {"value": "2"}}`)) },
				func() error { return p.Delete(ctx, object, client.DryRunAll) },
				func() error { return p.Delete(ctx, object) },
			} {
				if err := errors.Join(write(), sayList(ctx, p, client.HasLabels{"by"})); err != nil {
					return err
				}
				seen = append(seen, p.says)
			}
			p.says = fmt.Sprintf("%q %t", seen, partial.UID == object.UID)
			return nil
		}})
		w.ran(runs{"a": 1})
		w.says("a", `["" "x=" "x=1" "x=2" "x=2" ""] true`)
	}, stateless)
}

func TestAScaleOrADeletedCollectionIsSeenAtOnceAndComesToRest(t *testing.T) {
	inModes(t, func(w *world) {
		pods := map[string]string{"app": "x"}
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "x"}, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pods},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: pods},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "none"}}},
			},
		}}
		w.apply(deployment)
		w.configMap("x", "", labelled("by", "a"))
		w.widget("a", "")
		w.start(operator{knockon: []knockon.Option{knockon.Reads(&corev1.ConfigMap{}, deployment)}, reconcile: func(ctx context.Context, p *pass) error {
			var scaled appsv1.Deployment
			scale := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 3}}`))
			if err := errors.Join(
				p.SubResource("scale").Patch(ctx, deployment, scale, client.WithSubResourceBody(&autoscalingv1.Scale{})),
				p.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(w.namespace), client.HasLabels{"by"}),
				p.Get(ctx, w.key("x"), &scaled),
				sayList(ctx, p, client.HasLabels{"by"}),
			); err != nil {
				return err
			}
			if *scaled.Spec.Replicas != 3 || p.says != "" {
				w.Errorf("the run saw %d replicas and %q", *scaled.Spec.Replicas, p.says)
			}
			return nil
		}})
		w.ran(runs{"a": 2})
		w.prints("when something that it read changes", "why", "widget/a")
	}, stateless)
}
