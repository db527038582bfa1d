package executor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"

	"sluice.dev/sluice/internal/artifact/stream"
)

// UploadSocket is where, in the shared directory, the container that uploads artifacts listens.
const UploadSocket = "upload.sock"

// uploads is a container's link to the uploader, which alone has the store's credentials. A nil one uploads nothing.
type uploads struct {
	sender *stream.Sender
	// log is nil unless the log is archived.
	log *stream.Log
}

func (w *wrapper) connectUploader(ctx context.Context) (*uploads, error) {
	isMain := w.container == mainContainer
	archivesLog := w.task.ArchiveLogs && (isMain || w.member != nil)
	if !archivesLog && (!isMain || len(w.task.Artifacts) == 0) {
		return nil, nil
	}
	sender, err := stream.Connect(ctx, filepath.Join(w.dir, UploadSocket), w.container)
	if err != nil {
		return nil, err
	}
	u := &uploads{sender: sender}
	if archivesLog {
		if u.log, err = sender.Log(); err != nil {
			u.close()
			return nil, err
		}
	}
	return u, nil
}

// logWriter takes the command's standard output and error. It is [io.Discard] unless they are archived.
func (u *uploads) logWriter() io.Writer {
	if u == nil || u.log == nil {
		return io.Discard
	}
	return u.log
}

// finishLog waits until the log is stored, and returns its artifact.
func (u *uploads) finishLog() (json.RawMessage, error) {
	if u == nil || u.log == nil {
		return nil, nil
	}
	return u.log.Finish(context.Background())
}

// finish stores the outputs and the log. It returns all that were stored, even if some were not.
func (u *uploads) finish(outputs []stream.Output) ([]json.RawMessage, error) {
	if u == nil {
		return nil, nil
	}
	// The log goes first: it says why a step failed, and the grace period may not be long enough for the rest.
	log, logErr := u.finishLog()
	saved, err := u.sender.Save(context.Background(), outputs)
	if log != nil {
		saved = append(saved, log)
	}
	return saved, errors.Join(err, logErr)
}

func (u *uploads) close() {
	if u != nil {
		u.sender.Close()
	}
}
