package database

import "context"

// Encrypted asks the server whether a connection of the pool uses TLS.
func (db *DB) Encrypted(ctx context.Context) (encrypted bool, err error) {
	err = db.row(ctx, db.either("select ssl from pg_stat_ssl where pid = pg_backend_pid()",
		"select variable_value <> '' from information_schema.session_status where variable_name = 'ssl_cipher'")).Scan(&encrypted)
	return encrypted, err
}
