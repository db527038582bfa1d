//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/tether"
)

const (
	qemu        = "qemu-system-x86_64"
	guestMemory = "3G"
	bootTimeout = 15 * time.Minute

	// forEmulation are the kernel's options that save QEMU work. Above all, it translates a library again for each
	// address at which it is loaded.
	forEmulation = "norandmaps mitigations=off init_on_alloc=0 audit=0 apparmor=0 nowatchdog no_timer_check tsc=reliable"

	// The guest has no kube-proxy. Instead QEMU shows it this machine's loopback at the address of the Service named
	// kubernetes, so the API server must use that Service's port. The way back is the forwarded port of the kubelet,
	// whose node is therefore named localhost. guest/init and guest/cni/ have the guest's side.
	apiServerPort = 443
	guestNetwork  = "user,model=virtio-net-pci,ipv6=off,net=10.96.0.0/16,host=" + localcluster.ServiceIP +
		",hostfwd=tcp:127.0.0.1:10250-10.96.1.1:10250"
)

// parts are the processes that make a cluster of the API server.
type parts struct {
	logs string
	// fail is told when one of them exits.
	fail      func(error)
	processes []*tether.Process
}

func (p *parts) start(program string, args ...string) error {
	path := filepath.Join(p.logs, filepath.Base(program)+".log")
	log, err := os.Create(path)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	process, err := tether.Start(cmd)
	if err != nil {
		return err
	}
	p.processes = append(p.processes, process)
	go func() { p.fail(errors.Join(fmt.Errorf("%s exited; see %s", program, path), process.Wait())) }()
	return nil
}

func (p *parts) stop() {
	for _, process := range p.processes {
		process.Kill()
	}
}

// startGuest boots from an NVMe disk, the one kind whose driver is built into the kernel. QEMU's log is the console.
func (p *parts) startGuest(cache cache, disk string, cpus int) error {
	return p.start(qemu,
		"-accel", "tcg,tb-size=512", "-machine", "q35", "-cpu", "qemu64,+rdrand", "-smp", strconv.Itoa(cpus), "-m", guestMemory,
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-drive", "if=none,id=root,format=raw,cache=unsafe,file="+disk, "-device", "nvme,drive=root,serial=root",
		"-nic", guestNetwork,
		"-kernel", cache.kernel(),
		"-append", "console=ttyS0 quiet panic=-1 root=/dev/nvme0n1 rootwait rw "+forEmulation+" init=/bin/busybox -- sh /node/init",
	)
}

func (p *parts) startControlPlane(cache cache, cluster *localcluster.Cluster) error {
	common := []string{"--kubeconfig=" + cluster.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	return errors.Join(
		p.start(cache.kubernetes("kube-scheduler"), common...),
		p.start(cache.kubernetes("kube-controller-manager"), append(common,
			"--root-ca-file="+cluster.Files().Authority,
			"--service-account-private-key-file="+cluster.Files().SigningKey,
			"--node-monitor-grace-period=5m", // An emulated node is slow, not gone.
		)...),
	)
}

// awaitNode returns the node once it takes pods.
func awaitNode(ctx context.Context, cluster *localcluster.Cluster) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	nodes, err := localcluster.Until(ctx, cluster.Kube.CoreV1().Nodes(), metav1.ListOptions{}, func(nodes []*corev1.Node) bool {
		return len(nodes) == 1 && len(nodes[0].Spec.Taints) == 0 && slices.ContainsFunc(nodes[0].Status.Conditions, ready)
	})
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}
