package transfer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"sluice.dev/sluice/internal/artifact"
)

const hdfsBlockBytes = 2 * partBytes

// mockHadoop is a name node and a data node. It speaks Hadoop's protocols, with the client library's message types.
type mockHadoop struct {
	dataPort int

	mutex sync.Mutex
	// files holds the indexes of each file's blocks.
	files  map[string][]int
	blocks [][]byte
	// cutAfter, if set, drops each read after so many packets.
	cutAfter int
}

func (f *fixture) useHDFS() *mockHadoop {
	h := &mockHadoop{files: map[string][]int{}}
	h.dataPort = f.serveTCP(h.serveData).Port
	cluster := artifact.HDFSCluster{Addresses: []string{f.serveTCP(h.serveNames).String()}, HDFSUser: "step"}
	f.archive = artifact.Location{HDFS: &artifact.HDFS{HDFSCluster: cluster, Path: "/" + stepKey(), Force: true}}
	return h
}

func (f *fixture) serveTCP(serve func(net.Conn)) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { defer conn.Close(); serve(conn) })
		}
	})
	f.Cleanup(func() { listener.Close(); serving.Wait() })
	return listener.Addr().(*net.TCPAddr)
}

// hadoopMessage makes a message from its JSON. Required fields that are left out get their zero value.
func hadoopMessage(name, format string, args ...any) proto.Message {
	message := must(protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("hadoop." + name))).New()
	must(0, protojson.UnmarshalOptions{AllowPartial: true}.Unmarshal(fmt.Appendf(nil, format, args...), message.Interface()))
	fillRequired(message)
	return message.Interface()
}

func fillRequired(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Cardinality() == protoreflect.Required && !message.Has(field) {
			message.Set(field, message.NewField(field))
		}
		switch value := message.Get(field); {
		case field.Message() == nil || !message.Has(field):
		case field.IsList():
			for j := range value.List().Len() {
				fillRequired(value.List().Get(j).Message())
			}
		default:
			fillRequired(value.Message())
		}
	}
}

func readHadoop(from protodelim.Reader, name string) gjson.Result {
	message := hadoopMessage(name, "{}")
	if protodelim.UnmarshalFrom(from, message) != nil {
		return gjson.Result{}
	}
	return gjson.ParseBytes(must(protojson.Marshal(message)))
}

func (h *mockHadoop) serveNames(conn net.Conn) {
	in, user := bufio.NewReader(conn), ""
	_, _ = in.Discard(len("hrpc") + 3)
	for length := uint32(0); binary.Read(in, binary.BigEndian, &length) == nil; {
		call := readHadoop(in, "common.RpcRequestHeaderProto").Get("callId").Int()
		if call < 0 {
			user = readHadoop(in, "common.IpcConnectionContextProto").Get("userInfo.effectiveUser").Str
			continue
		}
		method := readHadoop(in, "common.RequestHeaderProto").Get("methodName").Str
		types := "hdfs." + strings.ToUpper(method[:1]) + method[1:]
		request, status := readHadoop(in, types+"RequestProto"), `"status":"SUCCESS"`
		var reply bytes.Buffer
		if user != "step" {
			status = `"status":"ERROR","exceptionClassName":"org.apache.hadoop.security.AccessControlException"`
		}
		must(protodelim.MarshalTo(&reply, hadoopMessage("common.RpcResponseHeaderProto", `{"callId":%d,%s}`, call, status)))
		if user == "step" {
			must(protodelim.MarshalTo(&reply, hadoopMessage(types+"ResponseProto", "{%s}", h.answer(method, request))))
		}
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(reply.Len())), reply.Bytes()...))
	}
}

func (h *mockHadoop) answer(method string, request gjson.Result) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	name := request.Get("src").Str
	blocks, exists := h.files[name]
	size, located := 0, []string{}
	for _, id := range blocks {
		size, located = size+len(h.blocks[id]), append(located, h.located(id, size))
	}
	switch method {
	case "getServerDefaults":
		return fmt.Sprintf(`"serverDefaults":{"blockSize":%d,"replication":1}`, hdfsBlockBytes)
	case "create":
		h.files[name], exists = nil, true
		fallthrough
	case "getFileInfo":
		if exists {
			return fmt.Sprintf(`"fs":{"fileType":"IS_FILE","length":%d,"modificationTime":%d}`, size, slices.Max(append([]int{0}, blocks...)))
		}
	case "addBlock":
		h.files[name], h.blocks = append(blocks, len(h.blocks)), append(h.blocks, nil)
		return `"block":` + h.located(len(h.blocks)-1, size)
	case "getBlockLocations":
		return `"locations":{"blocks":[` + strings.Join(located, ",") + `]}`
	case "rename2":
		h.files[request.Get("dst").Str] = blocks
		delete(h.files, name)
	case "delete":
		delete(h.files, name)
		return `"result":true`
	case "mkdirs", "complete":
		return `"result":true`
	}
	return ""
}

func (h *mockHadoop) located(id, offset int) string {
	return fmt.Sprintf(`{"b":{"blockId":%d,"numBytes":%d},"offset":%d,"locs":[{"id":{"ipAddr":"127.0.0.1","xferPort":%d}}]}`,
		id, len(h.blocks[id]), offset, h.dataPort)
}

func (h *mockHadoop) serveData(conn net.Conn) {
	const writeBlock = 0x50
	in := bufio.NewReader(conn)
	var start [3]byte
	if _, _ = io.ReadFull(in, start[:]); start[2] == writeBlock {
		h.receiveBlock(conn, in, readHadoop(in, "hdfs.OpWriteBlockProto"))
	} else {
		h.sendBlock(conn, readHadoop(in, "hdfs.OpReadBlockProto"))
	}
}

func (h *mockHadoop) receiveBlock(conn net.Conn, in io.Reader, request gjson.Result) {
	id := request.Get("header.baseHeader.block.blockId").Int()
	_, _ = protodelim.MarshalTo(conn, hadoopMessage("hdfs.BlockOpResponseProto", `{"status":"SUCCESS","firstBadLink":""}`))
	var lengths struct {
		Payload uint32
		Header  uint16
	}
	for binary.Read(in, binary.BigEndian, &lengths) == nil {
		packet := make([]byte, int(lengths.Header)+int(lengths.Payload)-4)
		_, _ = io.ReadFull(in, packet)
		header := readHadoop(bytes.NewReader(append([]byte{byte(lengths.Header)}, packet[:lengths.Header]...)), "hdfs.PacketHeaderProto")
		h.mutex.Lock()
		h.blocks[id] = append(h.blocks[id], packet[len(packet)-int(header.Get("dataLen").Int()):]...)
		h.mutex.Unlock()
		_, _ = protodelim.MarshalTo(conn, hadoopMessage("hdfs.PipelineAckProto", `{"seqno":%d,"reply":["SUCCESS"]}`, header.Get("seqno").Int()))
	}
}

func (h *mockHadoop) sendBlock(conn net.Conn, request gjson.Result) {
	const chunkBytes, packetBytes = 512, 64 << 10
	offset := request.Get("offset").Int() / chunkBytes * chunkBytes
	h.mutex.Lock()
	rest, cutAfter := h.blocks[request.Get("header.baseHeader.block.blockId").Int()][offset:], h.cutAfter
	h.mutex.Unlock()
	_, _ = protodelim.MarshalTo(conn, hadoopMessage("hdfs.BlockOpResponseProto",
		`{"status":"SUCCESS","readOpChecksumInfo":{"checksum":{"type":"CHECKSUM_CRC32","bytesPerChecksum":%d},"chunkOffset":%d}}`, chunkBytes, offset))
	for i, data := range append(slices.Collect(slices.Chunk(rest, packetBytes)), nil) {
		var sums []byte
		for chunk := range slices.Chunk(data, chunkBytes) {
			sums = binary.BigEndian.AppendUint32(sums, crc32.ChecksumIEEE(chunk))
		}
		header := must(proto.Marshal(hadoopMessage("hdfs.PacketHeaderProto", `{"dataLen":%d,"lastPacketInBlock":%t}`, len(data), data == nil)))
		lengths := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, uint32(4+len(sums)+len(data))), uint16(len(header)))
		packet := slices.Concat(lengths, header, sums, data)
		if i+1 == cutAfter {
			_, _ = conn.Write(packet[:len(packet)/2])
			return
		}
		_, _ = conn.Write(packet)
	}
}

func (h *mockHadoop) names() []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Collect(maps.Keys(h.files))
}

func TestHDFSResumesACutDownload(t *testing.T) {
	f := newFixture(t)
	h := f.useHDFS()
	file := f.file(noise(3 * hdfsBlockBytes))
	saved := f.mustSave(output(file, asNone))
	h.mutex.Lock()
	h.cutAfter = 2
	h.mutex.Unlock()
	assert.Equal(t, f.snapshot(file), f.mustLoad(saved))
}

func TestHDFSReplacesAFileOnlyByForce(t *testing.T) {
	f := newFixture(t)
	h := f.useHDFS()
	f.archive.HDFS.Force = false
	saved := f.mustSave(output(f.file("first"), asNone))
	_, err := f.save(output(f.file("second"), asNone))
	require.ErrorContains(t, err, "set force: true")
	assert.Equal(t, "-rw-r--r-- first", f.mustLoad(saved)["."])
	assert.Equal(t, []string{saved.HDFS.Path}, h.names())
}

func TestHDFSRefusalIsNotAbsence(t *testing.T) {
	f := newFixture(t)
	f.useHDFS()
	f.archive.HDFS.HDFSUser = "stranger"
	_, err := f.load(f.at(artifact.Artifact{Name: "model", Optional: true}, "key"))
	require.ErrorContains(t, err, "permission denied")
	assert.NotContains(t, err.Error(), "gave up")
}
