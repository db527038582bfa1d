package localnode

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// register serves logs, and tells the API server where. Only the API server has a certificate to ask with.
func (n *Node) register(ctx context.Context) error {
	listener, err := tls.Listen("tcp", loopback+":0", n.cluster.NodeTLS())
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.serveLogs)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the local node serves only logs: no exec, attach or port-forward", http.StatusNotImplemented)
	})
	n.server = &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	n.running.Go(func() { _ = n.server.Serve(listener) })

	_, err = n.cluster.Kube.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: map[string]string{
			corev1.LabelHostname: n.name, corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH,
		}},
		Status: corev1.NodeStatus{
			Capacity:   capacity(),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{
				KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(listener.Addr().(*net.TCPAddr).Port)},
			},
		},
	}, metav1.CreateOptions{})
	return err
}

func (n *Node) serveLogs(w http.ResponseWriter, request *http.Request) {
	query, options := request.URL.Query(), corev1.PodLogOptions{}
	if err := decodeLogOptions(query, &options); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	pod, container := cache.NewObjectName(request.PathValue("namespace"), request.PathValue("pod")), request.PathValue("container")
	run := n.lookUp(pod.String())
	switch {
	case options.Previous:
		http.Error(w, "the local node keeps one log for all runs of a container", http.StatusBadRequest)
	case run == nil || run.logs[container] == nil:
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", container, pod.Name), http.StatusBadRequest)
	default:
		w.Header().Set("Content-Type", "text/plain")
		stream(request.Context(), w, run.logs[container], options)
	}
}

func decodeLogOptions(query url.Values, options *corev1.PodLogOptions) (err error) {
	number := func(name string) *int64 {
		if !query.Has(name) {
			return nil
		}
		value, parseErr := strconv.ParseInt(query.Get(name), 10, 64)
		err = errors.Join(err, parseErr)
		return &value
	}
	options.Follow, options.Previous, options.Timestamps = query.Get("follow") == "true", query.Get("previous") == "true", query.Get("timestamps") == "true"
	options.TailLines, options.LimitBytes, options.SinceTime = number("tailLines"), number("limitBytes"), &metav1.Time{}
	if seconds := number("sinceSeconds"); seconds != nil {
		options.SinceTime.Time = time.Now().Add(-time.Duration(*seconds) * time.Second)
		return err
	}
	return errors.Join(err, options.SinceTime.UnmarshalQueryParameter(query.Get("sinceTime")))
}

func stream(ctx context.Context, w http.ResponseWriter, from *containerLog, options corev1.PodLogOptions) {
	reader := logReader{log: from}
	defer reader.close()
	var skip int64
	if options.TailLines != nil {
		_, _ = reader.read(0, func(record) { skip++ })
		skip -= *options.TailLines
	}
	room, midLine := ptr.Deref(options.LimitBytes, math.MaxInt64), false
	send := func(r record) {
		if skip--; skip >= 0 || r.at.Before(options.SinceTime.Time) {
			return
		}
		if options.Timestamps && !midLine {
			r.text = r.at.Format(stampLayout) + " " + r.text
		}
		midLine = !strings.HasSuffix(r.text, "\n")
		written, _ := io.WriteString(w, r.text[:min(int64(len(r.text)), room)]) // A reader that leaves ends ctx.
		room -= int64(written)
	}
	for offset := int64(0); ; {
		var err error
		offset, err = reader.read(offset, send)
		if err != nil || http.NewResponseController(w).Flush() != nil || !options.Follow || room == 0 || !from.await(ctx, offset) {
			return
		}
	}
}
