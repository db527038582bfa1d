package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

// PluginProgram is the name under which tests run [PluginMain].
const PluginProgram = "test-artifact-plugin"

// PluginMain serves [NewPlugin] on the socket that its one argument names, as a plugin's container does.
func PluginMain(args []string) int {
	listener, err := net.Listen("unix", args[0])
	if err == nil {
		err = NewPlugin().Serve(listener)
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

// NewPlugin returns an artifact plugin whose configuration is the folder in which it keeps the artifacts.
func NewPlugin() *grpc.Server {
	return grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request []byte
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		method, _ := grpc.MethodFromServerStream(stream)
		reply, err := answer(method, request)
		if _, isStatus := status.FromError(err); !isStatus {
			reply, err = appendText(nil, 2, err.Error()), nil
		}
		if err != nil {
			return err
		}
		return stream.SendMsg(&reply)
	}))
}

// answer has the field numbers of Argo's artifact.proto.
func answer(method string, request []byte) (reply []byte, err error) {
	subject, local := field(request, 1), string(field(request, 2))
	if path.Base(method) == "Save" {
		subject, local = field(request, 2), string(field(request, 1))
	}
	root, key := string(field(field(subject, 5), 2)), string(field(field(subject, 5), 4))
	if _, err := os.Stat(root); err != nil {
		return nil, fmt.Errorf("bad configuration: %w", err)
	}
	switch stored := filepath.Join(root, key); method {
	case "/artifact.ArtifactService/Load":
		if err = copyPath(local, stored); errors.Is(err, fs.ErrNotExist) {
			err = status.Error(codes.NotFound, "no such key")
		}
	case "/artifact.ArtifactService/Save":
		err = errors.Join(os.RemoveAll(stored), copyPath(stored, local))
	case "/artifact.ArtifactService/Delete":
		err = os.RemoveAll(stored)
	case "/artifact.ArtifactService/ListObjects":
		entries, err := os.ReadDir(stored)
		for _, entry := range entries {
			reply = appendText(reply, 1, path.Join(key, entry.Name()))
		}
		return reply, err
	default:
		err = status.Error(codes.Unimplemented, method)
	}
	return protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 1), err
}

func copyPath(to, from string) error {
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, 0o644))
}

func appendText(message []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(message, number, protowire.BytesType), text)
}

// field returns a field of a message that is a text or a message, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if number == wanted {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return value
		}
		message = message[length:]
	}
}

type rawCodec struct{}

func (rawCodec) Name() string                        { return "proto" }
func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = bytes.Clone(data)
	return nil
}
