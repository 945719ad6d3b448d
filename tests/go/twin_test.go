package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	knockon "knockon.dev/go"
)

// runTwin is the operator of the protocol cases; twin.rs has it in Rust. It reconciles ConfigMaps
// that have the annotation "value", and reads the ServiceAccount of the same name. It then tells the
// test "PID NAME VALUE OUTPUT", and waits for an order: "write" copies the value to the
// ServiceAccount, and "again" asks for another run. The connection closes when the run is over.
func runTwin(namespace string) error {
	mgr, err := knockon.NewManager(ctrl.GetConfigOrDie(), optionsFor(namespace),
		knockon.Name(namespace), knockon.Stateless(), knockon.Reads(&corev1.ServiceAccount{}))
	if err != nil {
		return err
	}
	api := mgr.GetClient()
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(reconcile.Func(
		func(ctx context.Context, req ctrl.Request) (result ctrl.Result, err error) {
			var primary corev1.ConfigMap
			var output corev1.ServiceAccount
			if err := api.Get(ctx, req.NamespacedName, &primary); err != nil || primary.Annotations["value"] == "" {
				return result, client.IgnoreNotFound(err)
			}
			if err := api.Get(ctx, req.NamespacedName, &output); client.IgnoreNotFound(err) != nil {
				return result, err
			}

			test, err := net.Dial("tcp", os.Getenv("TWIN_TEST"))
			if err != nil {
				return result, err
			}
			defer test.Close()
			fmt.Fprintln(test, os.Getpid(), req.Name, primary.Annotations["value"], cmp.Or(output.Annotations["value"], "-"))
			order, err := bufio.NewReader(test).ReadString('\n')

			if strings.Contains(order, "write") {
				// A cancelled context must not be all that stops a write.
				wanted := corev1ac.ServiceAccount(req.Name, namespace).WithAnnotations(primary.Annotations)
				err = api.Apply(context.WithoutCancel(ctx), wanted, client.FieldOwner("twin"))
			}
			if strings.Contains(order, "again") {
				result.RequeueAfter = time.Nanosecond
			}
			return result, err
		}))
	if err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
