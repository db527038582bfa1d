package logging_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"sluice.dev/sluice/cmd/workflow-controller/internal/logging"
)

func TestClientGoLogsAsJSONWithoutObjects(t *testing.T) {
	var out bytes.Buffer
	logging.Setup(logrus.InfoLevel, true, 2).Logger.SetOutput(&out)
	klog.Background().Error(context.Canceled, "no fault")
	klog.V(3).Info("too verbose")
	klog.Background().V(3).Info("too verbose")
	klog.Background().Error(errors.New("bad"), "Cannot add", "count", 3, "object", map[string]string{"password": "hunter2"})

	var line map[string]any
	require.NoError(t, json.Unmarshal(out.Bytes(), &line))
	delete(line, "time")
	assert.Equal(t, map[string]any{
		"level": "error", "msg": "Cannot add", "error": "bad", "component": "client-go", "count": 3.0, "object": "map[string]string",
	}, line)
}
