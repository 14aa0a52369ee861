package budget

import (
	"cmp"
	"database/sql"
	"math"
	"reflect"
)

// PoolSize is how many connections a pool may open, or [math.MaxInt]. The host may change that at any time.
func PoolSize(pool *sql.DB) int {
	return min(cmp.Or(pool.Stats().MaxOpenConnections, math.MaxInt), pgxPoolSize(pool))
}

// pgxPoolSize looks for a pgxpool behind the pool. Neither library tells of it, and this package imports no driver.
func pgxPoolSize(pool *sql.DB) int {
	v := reflect.ValueOf(pool)
	for _, field := range []string{"connector", "pool", "maxConns"} {
		for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if v.Kind() != reflect.Struct {
			return math.MaxInt
		}
		v = v.FieldByName(field)
	}
	if !v.CanInt() {
		return math.MaxInt
	}
	return int(v.Int())
}
