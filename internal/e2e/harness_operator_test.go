package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	// settleTime is longer than the second that a status may wait.
	settleTime = 1500 * time.Millisecond
	// quietTime spans a change of second, after which a needless apply moves a resourceVersion.
	quietTime = 1500 * time.Millisecond
)

var crashReport = regexp.MustCompile(`WARNING: DATA RACE|panic: |fatal error: |goroutine \d+ \[running\]`)

// An operator is a "dynamicctl run" process behind a proxy of its own. The proxy and the log span restarts.
type operator struct {
	// proxy records and disturbs requests. Change proxy.Config before start to run as somebody else.
	proxy   *localcluster.Proxy
	process *localcluster.Process // nil while stopped

	env          *env
	logPath      string
	flags        []string
	firstRequest int // of the current process
}

// newOperator returns a further operator for the same rules, not yet started.
func (e *env) newOperator() *operator {
	e.t.Helper()
	o := &operator{env: e, proxy: e.newProxy(), logPath: filepath.Join(e.t.TempDir(), "log")}
	e.t.Cleanup(func() {
		if o.crashed() {
			e.t.Errorf("the operator ended by itself: %s", o.process.ProcessState)
		}
		o.kill()
		log := o.logs()
		e.failOnCrash(log)
		if writes := o.writes(); e.t.Failed() {
			e.t.Logf("operator log:\n%s\nlast writes:\n%s", log[max(0, len(log)-4000):], writes[max(0, len(writes)-25):])
		}
	})
	return o
}

func (e *env) newProxy() *localcluster.Proxy {
	e.t.Helper()
	proxy, err := e.cluster.NewProxy()
	e.must(err)
	e.t.Cleanup(proxy.Close)
	return proxy
}

func (e *env) failOnCrash(stderr string) {
	e.t.Helper()
	if at := crashReport.FindStringIndex(stderr); at != nil {
		e.t.Errorf("dynamicctl raced or panicked:\n%.6000s", stderr[at[0]:])
	}
}

// command returns the binary, set to run in the test's directory and to reach the cluster through proxy only.
func (e *env) command(proxy *localcluster.Proxy, args ...string) *exec.Cmd {
	e.t.Helper()
	binary, err := builtBinary()
	e.must(err)
	home := e.t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	e.must(localcluster.WriteKubeconfig(kubeconfig, proxy.Config, e.ns))
	cmd := exec.Command(binary)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, e.expand(arg))
	}
	cmd.Dir = e.dir
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// start starts "dynamicctl run" with the flags, and does not wait.
func (o *operator) start(flags ...string) {
	e := o.env
	e.t.Helper()
	log, err := os.OpenFile(o.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	e.must(err)
	defer log.Close()
	cmd := e.command(o.proxy, append([]string{"run"}, flags...)...)
	cmd.Stderr = log
	o.flags, o.firstRequest = flags, len(o.proxy.Requests())
	o.process, err = localcluster.StartProcess(cmd)
	e.must(err)
}

// stop sends SIGTERM, and fails unless the operator exits with 0.
func (o *operator) stop() {
	o.env.t.Helper()
	o.env.must(o.process.Process.Signal(syscall.SIGTERM))
	if code := o.awaitExit(); code != 0 {
		o.env.t.Fatalf("the operator exited with %d after SIGTERM", code)
	}
}

// awaitExit waits until the operator has ended, and returns its exit code.
func (o *operator) awaitExit() int {
	o.env.t.Helper()
	select {
	case <-o.process.Exited:
	case <-time.After(*patience):
		o.env.t.Fatal("the operator does not exit")
	}
	code := o.process.ProcessState.ExitCode()
	o.process = nil
	return code
}

// kill ends the operator with SIGKILL.
func (o *operator) kill() {
	o.process.Kill()
	o.process = nil
}

// restart kills the operator, and starts it with the same flags.
func (o *operator) restart() {
	o.env.t.Helper()
	o.kill()
	o.start(o.flags...)
}

func (o *operator) crashed() bool {
	return o.process != nil && !o.process.Running()
}

// logs returns all that the operator has written to stderr.
func (o *operator) logs() string {
	log, _ := os.ReadFile(o.logPath) // absent until the first start
	return string(log)
}

// expectLog waits for one log line that has all the parts.
func (o *operator) expectLog(parts ...string) {
	o.env.t.Helper()
	o.env.eventually(func() error { return o.env.findLine(strings.Split(o.logs(), "\n"), parts) })
}

// writes returns the operator's writes so far.
func (o *operator) writes() localcluster.Requests {
	return o.proxy.Requests().Writes()
}

// failWhere gives the fault to each matching request, until heal is called.
func (o *operator) failWhere(fault localcluster.Fault, matches func(localcluster.Request) bool) (heal func()) {
	return o.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
		if matches(r) {
			return fault
		}
		return localcluster.Pass
	})
}

// awaitRequest waits until the operator has sent a matching request, now or earlier.
func (o *operator) awaitRequest(matches func(localcluster.Request) bool) {
	o.env.t.Helper()
	o.env.eventually(func() error {
		if sent := o.proxy.Requests(); !slices.ContainsFunc(sent, matches) {
			return fmt.Errorf("no such request among:\n%s", sent)
		}
		return nil
	})
}

// during returns the operator's requests from the start of action until it has settled.
func (o *operator) during(action func()) localcluster.Requests {
	o.env.t.Helper()
	before := len(o.proxy.Requests())
	action()
	o.settle()
	return o.proxy.Requests()[before:]
}

// settle waits until the operator is watching, and has sent no write for a while.
// Call it before asserting that something did not happen.
func (o *operator) settle() {
	o.env.t.Helper()
	called := time.Now()
	o.env.eventually(func() error {
		requests := o.proxy.Requests()[o.firstRequest:]
		watches, writes := requests.Verb("watch"), requests.Writes()
		if len(watches) == 0 {
			return errors.New("the operator watches nothing")
		}
		idle := min(time.Since(called), time.Since(watches[0].Time))
		if len(writes) > 0 {
			idle = min(idle, time.Since(writes[len(writes)-1].Time))
		}
		if idle < settleTime {
			return fmt.Errorf("the operator keeps writing:\n%s", writes[max(0, len(writes)-10):])
		}
		return nil
	})
}

// quiet lets the operator settle, and fails if it writes again.
func (o *operator) quiet() {
	o.env.t.Helper()
	o.settle()
	before := len(o.writes())
	time.Sleep(quietTime)
	o.env.none(o.writes()[before:])
}

// none fails if there are any requests.
func (e *env) none(requests localcluster.Requests) {
	e.t.Helper()
	if len(requests) > 0 {
		e.t.Fatalf("unwanted requests:\n%s", requests)
	}
}

// A cliResult is what one command did.
type cliResult struct {
	stdout, stderr string
	code           int
	requests       localcluster.Requests
}

// cli runs a command that must succeed.
func (e *env) cli(args ...string) cliResult {
	e.t.Helper()
	result := e.tryCLI("", args...)
	if result.code != 0 {
		e.t.Fatalf("dynamicctl %s exited with %d:\n%s%s", strings.Join(args, " "), result.code, result.stdout, result.stderr)
	}
	return result
}

// tryCLI runs a command with the given standard input, whatever its exit code.
func (e *env) tryCLI(stdin string, args ...string) cliResult {
	e.t.Helper()
	proxy := e.newProxy()
	var stdout, stderr bytes.Buffer
	cmd := e.command(proxy, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(e.expand(stdin)), &stdout, &stderr
	process, err := localcluster.StartProcess(cmd)
	e.must(err)
	defer time.AfterFunc(*patience, process.Kill).Stop()
	<-process.Exited
	e.failOnCrash(stderr.String())
	return cliResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), proxy.Requests()}
}
