package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/colinmarc/hdfs/v2"
	kerberos "github.com/jcmturner/gokrb5/v8/client"
	kerberosconfig "github.com/jcmturner/gokrb5/v8/config"
	kerberoscredentials "github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"sluice.dev/sluice/internal/artifact"
)

// hadoop is a Hadoop file system. Each call has a connection of its own, since the library's does not recover from a cut.
type hadoop struct {
	options hdfs.ClientOptions
	force   bool
}

func (c *Client) openHDFS(config artifact.HDFS) (*hadoop, error) {
	s := &hadoop{force: config.Force, options: hdfs.ClientOptions{
		Addresses: config.Addresses, DataTransferProtection: config.DataTransferProtection,
		NamenodeDialFunc: c.dial, DatanodeDialFunc: c.dial,
	}}
	if config.KrbCCacheSecret == nil && config.KrbKeytabSecret == nil {
		s.options.User = config.HDFSUser
		return s, nil
	}
	client, err := c.kerberosClient(config.HDFSCluster)
	if err != nil {
		return nil, fmt.Errorf("sign in with Kerberos: %w", err)
	}
	c.onClose(client.Destroy)
	s.options.KerberosClient, s.options.KerberosServicePrincipleName = client, config.KrbServicePrincipalName
	return s, nil
}

func (c *Client) kerberosClient(config artifact.HDFSCluster) (*kerberos.Client, error) {
	secrets := secretReader{client: c}
	text := secrets.read(config.KrbConfigConfigMap.ConfigMap(), "ConfigMap")
	cacheFile, keytabFile := secrets.bytes(config.KrbCCacheSecret), secrets.bytes(config.KrbKeytabSecret)
	if secrets.err != nil {
		return nil, secrets.err
	}
	realms, err := kerberosconfig.NewFromString(string(text))
	if err != nil {
		return nil, fmt.Errorf("krbConfigConfigMap: %w", err)
	}
	// The library's errors quote the bytes that it could not read.
	if len(cacheFile) > 0 {
		cache := new(kerberoscredentials.CCache)
		if cache.Unmarshal(cacheFile) != nil {
			return nil, errors.New("krbCCacheSecret holds no credential cache")
		}
		return kerberos.NewFromCCache(cache, realms)
	}
	keys := keytab.New()
	if keys.Unmarshal(keytabFile) != nil {
		return nil, errors.New("krbKeytabSecret holds no keytab")
	}
	client := kerberos.NewWithKeytab(config.KrbUsername, config.KrbRealm, keys, realms)
	return client, client.Login()
}

func (s *hadoop) connect() (*hdfs.Client, error) {
	client, err := hdfs.NewClient(s.options)
	return client, hadoopError(err)
}

// hadoopError takes any failure for a passing one unless the name node gave its reason, as the library flattens
// the network's errors into text.
func hadoopError(err error) error {
	if err == nil {
		return nil
	}
	var remote hdfs.Error
	refused := errors.As(err, &remote) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)
	return judged{err, !refused}
}

// hadoopFile closes its connection with it.
type hadoopFile struct {
	io.Reader

	file   *hdfs.FileReader
	client *hdfs.Client
}

func (f hadoopFile) Close() error { return errors.Join(f.file.Close(), f.client.Close()) }

func (s *hadoop) Get(_ context.Context, key string, span Span) (*Object, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	file, err := client.Open(key)
	if err != nil {
		client.Close()
		if errors.Is(err, fs.ErrNotExist) {
			return nil, ErrNotFound
		}
		return nil, hadoopError(err)
	}
	info := file.Stat()
	object := &Object{Size: info.Size(), Version: fmt.Sprint(info.ModTime().UnixMilli(), info.Size()), Modified: info.ModTime()}
	if span.Length > 0 {
		object.Size = span.Length
		_, err = file.Seek(span.Offset, io.SeekStart)
	}
	object.Body = hadoopFile{io.LimitReader(file, object.Size), file, client}
	if info.IsDir() {
		err = errors.New("it is a folder, and only files are read from HDFS")
	}
	if err != nil {
		object.Body.Close()
		return nil, err
	}
	return object, nil
}

func (s *hadoop) Put(ctx context.Context, key string, data []byte, attributes Attributes) error {
	return s.PutStream(ctx, key, bytes.NewReader(data), int64(len(data)), attributes)
}

// PutStream writes under a hidden name, and renames the file once it is whole.
func (s *hadoop) PutStream(_ context.Context, key string, data io.Reader, _ int64, _ Attributes) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	switch _, err := client.Stat(key); {
	case err == nil && !s.force:
		return errors.New("the file exists; set force: true to replace it")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return hadoopError(err)
	}
	if err := client.MkdirAll(path.Dir(key), 0o777); err != nil {
		return hadoopError(err)
	}
	partial := path.Join(path.Dir(key), ".sluice-"+rand.Text())
	file, err := client.Create(partial)
	if err != nil {
		return hadoopError(err)
	}
	source := &streamedBody{data: data}
	_, err = io.Copy(file, source)
	// ErrReplicating says that all data is written, and that the name node has yet to count the copies.
	if closeErr := file.Close(); err == nil && !hdfs.IsErrReplicating(closeErr) {
		err = closeErr
	}
	if err == nil {
		err = client.Rename(partial, key)
	}
	if err != nil {
		_ = client.Remove(partial)
	}
	return source.finish(hadoopError(err))
}
