package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// stage is one protocol case, played against the replicas of one client.
type stage struct {
	*world
	language string
	address  string
	begun    chan *heldRun
}

// heldRun has read its inputs, and waits for an order.
type heldRun struct {
	net.Conn
	pid                    int
	primary, value, output string
}

func forEachClient(t *testing.T, parallel bool, play func(s *stage)) {
	if parallel {
		t.Parallel()
	}
	for _, language := range []string{"rust", "go"} {
		t.Run(language, func(t *testing.T) {
			if parallel {
				t.Parallel()
			}
			listener := must(net.Listen("tcp", "127.0.0.1:0"))
			t.Cleanup(func() { listener.Close() })
			s := &stage{newWorld(t, stateless), language, listener.Addr().String(), make(chan *heldRun, 16)}
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					run := &heldRun{Conn: conn}
					line, _ := bufio.NewReader(conn).ReadString('\n')
					fmt.Sscan(line, &run.pid, &run.primary, &run.value, &run.output)
					s.begun <- run
				}
			}()
			play(s)
		})
	}
}

// replica declares a revision, and starts a process of it.
func (s *stage) replica(revision string) *os.Process {
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "TWIN_NAMESPACE="+s.namespace, "TWIN_TEST="+s.address, "KNOCKON_REVISION="+revision)
		cmd.Stderr, cmd.SysProcAttr = &s.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	cmd := command(os.Args[0])
	if s.language == "rust" {
		s.applyAll(must(command(built("examples/twin"), "manifests").Output()))
		cmd = command(built("examples/twin"), "run")
	}
	s.check(cmd.Start())
	s.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	return cmd.Process
}

// pair starts two replicas, and waits until both are counted.
func (s *stage) pair() {
	s.replica("1")
	s.replica("1")
	s.eventually("two replicas", func() bool { return s.replicas() == 2 })
}

func (s *stage) replicas() (count int) {
	for line := range strings.Lines(s.knockon("status")) {
		if columns := strings.Fields(line); len(columns) > 3 && strings.HasPrefix(columns[0], s.namespace) && columns[2] == "Ready" {
			fmt.Sscan(columns[3], &count)
		}
	}
	return count
}

func (s *stage) set(primary, value string) {
	s.apply(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: primary, Annotations: map[string]string{"value": value}}})
}

// next is the next run to begin, which must have read this.
func (s *stage) next(want string) *heldRun {
	s.Helper()
	select {
	case run := <-s.begun:
		s.Cleanup(func() { run.Close() })
		equal(s, "the run's primary, value and output", fmt.Sprint(run.primary, " ", run.value, " ", run.output), want)
		return run
	case <-time.After(patience):
		s.Fatalf("no run began; expected %s", want)
		return nil
	}
}

func (r *heldRun) order(words string) *heldRun { fmt.Fprintln(r, words); return r }
func (r *heldRun) wait()                       { io.Copy(io.Discard, r) }

func (s *stage) output(name string) string {
	var account corev1.ServiceAccount
	s.check(client.IgnoreNotFound(api.Get(s.Context(), s.key(name), &account)))
	return account.Annotations["value"]
}

func TestAClaimIsRenewedAndKeepsOtherReplicasOut(t *testing.T) {
	forEachClient(t, true, func(s *stage) {
		s.pair()
		s.set("a", "1")
		held := s.next("a 1 -")
		s.set("a", "2")
		// The other replica is free all the while, and the hold outlasts a claim of 4 s.
		for i, began := 0, time.Now(); time.Since(began) < 6*time.Second; i++ {
			s.set("other", fmt.Sprint(i))
			s.next(fmt.Sprint("other ", i, " -")).order("rest").wait()
		}
		held.order("write").wait()
		s.next("a 2 1").order("rest")
	})
}

func TestAReplicaWhoseClaimHasLapsedWritesNothing(t *testing.T) {
	forEachClient(t, true, func(s *stage) {
		s.pair()
		s.set("a", "1")
		frozen := s.next("a 1 -")
		s.signalID(frozen.pid, syscall.SIGSTOP)
		successor := s.next("a 1 -")
		frozen.order("write")
		s.signalID(frozen.pid, syscall.SIGCONT)
		frozen.wait()
		equal(s, "the output", s.output("a"), "")
		successor.order("write").wait()
		equal(s, "the output", s.output("a"), "1")
	})
}

func TestARunThatLosesItsIndexerWritesNothingAndIsRepeated(t *testing.T) {
	forEachClient(t, false, func(s *stage) {
		s.pair()
		s.set("a", "1")
		lost := s.next("a 1 -")
		s.signal("indexer-0", syscall.SIGKILL)
		repeated := s.next("a 1 -")
		lost.order("write").wait()
		equal(s, "the output", s.output("a"), "")
		repeated.order("write").wait()
		equal(s, "the output", s.output("a"), "1")
	})
}

func TestARunReadsLiveWhatTheIndexLacksOfTheLastRunsWrites(t *testing.T) {
	forEachClient(t, false, func(s *stage) {
		s.replica("1")
		s.set("a", "1")
		first := s.next("a 1 -")
		s.signal("watcher-0", syscall.SIGSTOP)
		defer s.signal("watcher-0", syscall.SIGCONT)
		first.order("write again")
		s.next("a 1 1").order("rest").wait()
	})
}

func TestAnOldRevisionNeverRunsAfterTheNewOne(t *testing.T) {
	forEachClient(t, true, func(s *stage) {
		old := s.replica("1")
		s.set("a", "1")
		s.next("a 1 -").order("write").wait()
		current := s.replica("2")
		run := s.next("a 1 1")
		equal(s, "the replica", run.pid, current.Pid)
		run.order("rest").wait()

		s.check(current.Signal(syscall.SIGTERM))
		current.Wait()
		s.set("a", "2")
		// The old replica still takes what the new one has not run, and so is not merely idle.
		s.set("b", "1")
		run = s.next("b 1 -")
		equal(s, "the replica", run.pid, old.Pid)
		run.order("rest").wait()
		s.set("b", "2")
		s.next("b 2 -").order("rest").wait()
	})
}
