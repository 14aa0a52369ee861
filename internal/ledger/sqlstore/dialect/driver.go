package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"reflect"
	"slices"
	"time"

	"gorm.io/gorm"
)

// Discard closes a connection whose session must not go back into the host's pool.
func Discard(conn *sql.Conn) {
	_ = conn.Raw(func(raw any) error {
		closePgx(raw)
		return driver.ErrBadConn
	})
}

// closePgx ends the session under one of pgx's connections, whose own Close only releases it if it came from a
// pgxpool. It goes by the method's name, since this package imports no driver.
func closePgx(raw any) {
	method := reflect.ValueOf(raw).MethodByName("Conn")
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return
	}
	if session, ok := method.Call(nil)[0].Interface().(interface{ Close(context.Context) error }); ok {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = session.Close(ctx) // the socket is closed whatever it returns
	}
}

// IsDuplicate asks the host's driver, which this package must not import. A plugin such as gorm.io/sharding wraps
// the driver in a struct that embeds gorm.Dialector, and so hides its other methods.
func IsDuplicate(host *gorm.DB, err error) bool {
	for driver := reflect.ValueOf(host.Dialector); err != nil && driver.IsValid() && driver.CanInterface(); {
		if translator, ok := driver.Interface().(gorm.ErrorTranslator); ok {
			return errors.Is(translator.Translate(err), gorm.ErrDuplicatedKey)
		}
		if driver = reflect.Indirect(reflect.ValueOf(driver.Interface())); driver.Kind() != reflect.Struct {
			break
		}
		driver = driver.FieldByName("Dialector")
	}
	return false
}

// IsSnapshotConflict reports whether a statement was refused because a row has changed since its transaction's snapshot.
func IsSnapshotConflict(err error) bool {
	return err != nil && (SQLState(err) == SerializationFailure || mysqlError(err, 1020))
}

// IsOfTheData reports whether PostgreSQL has sent an error that is not about a connection, a transaction's state or a savepoint.
func IsOfTheData(err error) bool {
	state := SQLState(err)
	return len(state) == 5 && !slices.Contains([]string{"08", "25", "3B", "57"}, state[:2])
}

// SQLState returns the code of an error that a PostgreSQL server sent, and nothing for any other.
func SQLState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
