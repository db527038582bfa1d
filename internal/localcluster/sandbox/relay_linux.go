package sandbox

import (
	"context"
	"io"
	"net"
	"sync"
)

// relay joins each connection that a pod makes to its listener with one to target.
func relay(listener net.Listener, target string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { join(ctx, inside, target) })
		}
	})
	return func() {
		listener.Close()
		cancel()
		running.Wait()
	}
}

func join(ctx context.Context, inside net.Conn, target string) {
	defer inside.Close()
	outside, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(outside, inside); hangUp() })
	copying.Go(func() { _, _ = io.Copy(inside, outside); hangUp() })
	<-ctx.Done()
	inside.Close()
	outside.Close()
	copying.Wait()
}
