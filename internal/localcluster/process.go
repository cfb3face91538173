package localcluster

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// A Process is a child process that cannot outlive this one.
type Process struct {
	*exec.Cmd
	// Exited is closed once the process has ended and Cmd.ProcessState is set.
	Exited chan struct{}
}

// StartProcess starts cmd. It is killed when this process ends, even by SIGKILL.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	// Its own process group keeps Ctrl-C away, so that the caller decides the order of shutdown.
	detached := &syscall.SysProcAttr{Setpgid: true}
	cmd.SysProcAttr = detached
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}

	// The watchdog reads a pipe that only this process holds open. Unlike Pdeathsig, that works on macOS too.
	watchdog := exec.Command("sh", "-c", `read _; kill -9 "$0"`, strconv.Itoa(cmd.Process.Pid))
	watchdog.SysProcAttr = detached
	_, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("start the watchdog of %s: %w", cmd.Path, err)
	}

	p := &Process{Cmd: cmd, Exited: make(chan struct{})}
	go func() {
		defer close(p.Exited)
		_ = cmd.Wait() // the outcome is in ProcessState
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}()
	return p, nil
}

// Running reports whether the process was started and has not ended.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

// Kill ends the process, if it runs, and waits until it is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.Process.Kill()
		<-p.Exited
	}
}
