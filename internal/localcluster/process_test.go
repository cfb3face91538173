package localcluster

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestProcessDiesWithItsParent(t *testing.T) {
	const asParent = "LOCALCLUSTER_TEST_PARENT"
	if os.Getenv(asParent) != "" {
		child := exec.Command("sh", "-c", "echo started; exec sleep 120")
		child.Stdout = os.Stdout
		process, err := StartProcess(child)
		must(t, err)
		fmt.Println("started")
		<-process.Exited
		return
	}

	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	pipe, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	must(t, pipe.(*os.File).SetReadDeadline(time.Now().Add(time.Minute)))
	output := bufio.NewReader(pipe)
	for range 2 { // a line from the parent and one from the child
		_, err = output.ReadString('\n')
		must(t, err)
	}

	must(t, parent.Process.Kill())
	// The pipe ends once the child, which shares it, is gone too.
	_, err = io.ReadAll(output)
	must(t, err)
	_ = parent.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
