package database

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Writer is the one process that may change a controller's rows. A leader that was frozen, and has been replaced,
// would otherwise delete the rows of its successor's holders.
//
// It is kept in a row of the lock table that Argo never reads, as "<installation>/<random text>".
type Writer string

var (
	// ErrNotWriter means that another process has become the [Writer], or that the controller has been released.
	ErrNotWriter = errors.New("another process writes under this controllerName")
	// ErrNameInUse means that an active controller of another installation has the same name.
	ErrNameInUse = errors.New("another controller has the same synchronization.controllerName")
)

func writerRow(controller string) string { return "sluice/writer/" + controller }

// Claim makes the caller the writer. Replicas of one controller give the same installation. leads is asked between
// reading the present writer and replacing it, so that no delay lets a former leader displace a later one.
func (l *Locks) Claim(ctx context.Context, installation string, leads func() bool) (Writer, error) {
	table, row := l.settings.LockTable, writerRow(l.settings.ControllerName)
	prefix := fmt.Sprintf("%.12x/", sha256.Sum256([]byte(installation)))
	next := Writer(prefix + rand.Text())
	var present string
	err := l.row(ctx, "select controller from "+table+" where name = ?", row).Scan(&present)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return "", err
	}
	if present != "" && !strings.HasPrefix(present, prefix) {
		if _, active, err := l.LastHeartbeat(ctx, l.settings.ControllerName); err != nil {
			return "", err
		} else if active {
			return "", ErrNameInUse
		}
	}
	if !leads() {
		return "", ErrNotWriter
	}
	if present == "" {
		err = l.exec(ctx, "insert into "+table+" (name, controller, time) values (?, ?, ?)", row, string(next), time.Now().UTC())
	} else {
		err = l.replaceWriter(ctx, l.session, Writer(present), next)
	}
	if err != nil {
		return "", err
	}
	return next, l.Heartbeat(ctx)
}

// fence begins each transaction. It writes the row, so it also orders the transaction after any earlier one of this
// controller whose outcome was never heard.
func (l *Locks) fence(ctx context.Context, s session, writer Writer) error {
	return l.replaceWriter(ctx, s, writer, writer)
}

func (l *Locks) replaceWriter(ctx context.Context, s session, present, next Writer) error {
	matched, err := s.count(ctx, "update "+l.settings.LockTable+" set controller = ?, time = ? where name = ? and controller = ?",
		string(next), time.Now().UTC(), writerRow(l.settings.ControllerName), string(present))
	if err == nil && matched == 0 {
		return ErrNotWriter
	}
	return err
}
