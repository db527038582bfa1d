package localnode

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/localcluster/sandbox"
)

// prober runs the probes of one running container.
type prober struct {
	pod       *sandbox.Pod
	process   *sandbox.Process
	container corev1.Container
	env       map[string]string
	since     time.Time
}

// watch repeats a probe until ctx ends or verdict returns false. It calls verdict with each result that has come
// as many times in a row as its threshold demands.
func (p prober) watch(ctx context.Context, probe *corev1.Probe, verdict func(passed bool) (goOn bool)) {
	var (
		last   bool
		inARow int32
	)
	for next := p.since.Add(seconds(probe.InitialDelaySeconds)); sleep(ctx, time.Until(next)); {
		next = time.Now().Add(seconds(probe.PeriodSeconds))
		passed := p.try(ctx, probe)
		if ctx.Err() != nil {
			return
		}
		if passed != last {
			last, inARow = passed, 0
		}
		threshold := probe.FailureThreshold
		if passed {
			threshold = probe.SuccessThreshold
		}
		if inARow++; inARow >= threshold && !verdict(passed) {
			return
		}
	}
}

func (p prober) try(ctx context.Context, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, seconds(probe.TimeoutSeconds))
	defer cancel()
	switch {
	case probe.Exec != nil:
		var args []string
		for _, arg := range probe.Exec.Command {
			args = append(args, expand(arg, p.env))
		}
		return p.process.Exec(ctx, args)
	case probe.TCPSocket != nil:
		conn, err := p.pod.Dial(ctx, "tcp", p.address(probe.TCPSocket.Host, probe.TCPSocket.Port))
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
	return p.get(ctx, probe.HTTPGet)
}

func (p prober) get(ctx context.Context, action *corev1.HTTPGetAction) bool {
	url := strings.ToLower(string(action.Scheme)) + "://" + p.address(action.Host, action.Port) + "/" + strings.TrimPrefix(action.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	client := http.Client{
		// A kubelet checks no certificate, and takes a redirect to another host as a success.
		Transport: &http.Transport{DialContext: p.pod.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			if next.URL.Hostname() != request.URL.Hostname() {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusBadRequest
}

// address resolves a port's name. One that the container does not declare becomes 0, where nothing answers.
func (p prober) address(host string, port intstr.IntOrString) string {
	number := port.IntValue()
	for _, declared := range p.container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = int(declared.ContainerPort)
		}
	}
	return net.JoinHostPort(cmp.Or(host, p.pod.IP), strconv.Itoa(number))
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, period time.Duration) bool {
	select {
	case <-time.After(period):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
