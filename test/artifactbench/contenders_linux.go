package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/artifact/testbed"
)

func (t trial) sluice(verb string, args ...string) (*exec.Cmd, error) {
	command := exec.Command(*sluiceProgram, append([]string{verb, "--credentials", t.credentials(), "--termination-log", os.DevNull}, args...)...)
	variables, err := artifact.Task{Workflow: artifact.Owner{UID: "benchmark"}, Artifacts: []artifact.Artifact{t.artifact(t.source)}}.Environment()
	for _, variable := range variables {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	return command, err
}

// sluiceSave counts the wrapper's share too, which a second copy of this program does.
func sluiceSave(t trial) (usage, error) {
	socket := filepath.Join(t.dir, "upload.sock")
	uploader, err := t.sluice("save", "--socket", socket)
	if err != nil {
		return usage{}, err
	}
	return measure(exec.Command("/proc/self/exe", "send", socket, t.source), uploader)
}

func send(socket, path string) error {
	starting, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	sender, err := stream.Connect(starting, socket, "main")
	if err != nil {
		return err
	}
	_, err = sender.Save(context.Background(), []stream.Output{{Name: "data", Path: path}})
	return errors.Join(err, sender.Close())
}

func sluiceLoad(t trial) (usage, error) {
	loader, err := t.sluice("load", "--", t.destination())
	if err != nil {
		return usage{}, err
	}
	return measure(loader)
}

// rclone runs a script with the remote as $1. It is tuned to Sluice's concurrency and spared its extra requests;
// with its default of four transfers it would be much slower.
func (t trial) rclone(script, path string) (usage, error) {
	command := exec.Command("bash", "-o", "pipefail", "-c", script, "-", ":s3:"+testbed.Bucket+"/"+t.key, path)
	command.Env = append(os.Environ(), "RCLONE_CONFIG=/dev/null", "RCLONE_S3_PROVIDER=SeaweedFS", "RCLONE_S3_ENDPOINT=http://"+t.endpoint,
		"RCLONE_S3_ACCESS_KEY_ID="+testbed.AccessKey, "RCLONE_S3_SECRET_ACCESS_KEY="+testbed.SecretKey,
		"RCLONE_TRANSFERS=64", "RCLONE_CHECKERS=64", "RCLONE_S3_CHUNK_SIZE=8M", "RCLONE_S3_UPLOAD_CONCURRENCY=6",
		"RCLONE_S3_NO_CHECK_BUCKET=true", "RCLONE_S3_NO_HEAD=true", "RCLONE_S3_DISABLE_CHECKSUM=true", "RCLONE_NO_CHECK_DEST=true",
		"RCLONE_USE_SERVER_MODTIME=true", "RCLONE_FAST_LIST=true")
	return measure(command)
}

func rcloneSave(t trial) (usage, error) {
	if t.packed {
		return t.rclone(`tar -C "$2" -c data | pigz | rclone rcat "$1"`, filepath.Dir(t.source))
	}
	return t.rclone(`rclone copyto "$2" "$1"`, t.source)
}

func rcloneLoad(t trial) (usage, error) {
	if t.packed {
		return t.rclone(`rclone cat "$1" | pigz -d | tar -C "$2" -x`, filepath.Dir(t.destination()))
	}
	return t.rclone(`rclone copyto --ignore-checksum "$1" "$2"`, t.destination())
}

// argo runs the executor as its container of that name, with the artifact on a volume. That is its best case: from
// the image's own file system it would first copy the output. A stand-in for the API server accepts its reports.
func (t trial) argo(container, direction, volume string) (usage, error) {
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"argoproj.io/v1alpha1","kind":"WorkflowTaskResult"}`)
	}))
	defer apiServer.Close()
	shared, scratch := filepath.Join(t.dir, container, "argo"), filepath.Join(t.dir, container, "tmp")
	if err := errors.Join(create(filepath.Join(shared, "ctr/main/exitcode"), strings.NewReader("0")), os.Mkdir(scratch, 0o755)); err != nil {
		return usage{}, err
	}
	// The sandbox is for the paths that the executor expects.
	command := exec.Command("bwrap", "--proc", "/proc", "--dev", "/dev", "--ro-bind", *argoProgram, "/bin/argoexec",
		"--bind", shared, "/var/run/argo", "--bind", scratch, "/tmp", "--bind", volume, "/mainctrfs/volume", "--ro-bind", t.credentials(), "/argo/secret",
		"--setenv", "PATH", "/bin", "/bin/argoexec", container, "--server", apiServer.URL, "--namespace", "benchmark", "--loglevel", "warn")
	a := t.artifact("/volume/data")
	command.Env = []string{"ARGO_POD_NAME=pod", "ARGO_NODE_ID=pod", "ARGO_WORKFLOW_NAME=workflow", "ARGO_DEADLINE=0001-01-01T00:00:00Z", fmt.Sprintf(
		`ARGO_TEMPLATE={"name":"step","container":{"name":"main","volumeMounts":[{"name":"volume","mountPath":"/volume"}]},%q:{"artifacts":[%s]}}`,
		direction, artifact.Encode(&a))}
	return measure(command)
}

func argoSave(t trial) (usage, error) { return t.argo("wait", "outputs", filepath.Dir(t.source)) }
func argoLoad(t trial) (usage, error) { return t.argo("init", "inputs", filepath.Dir(t.destination())) }
