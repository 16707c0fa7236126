// Package storekey gives each store an identity that can be compared and used as a map key.
package storekey

import (
	"fmt"
	"reflect"

	"github.com/freshet-run/freshet/thread"
)

// A Key identifies a store.
type Key any

// Of returns the key of a store. Two stores have the same key if they are equal. Go
// cannot compare a struct that holds a slice, a map or a function, so the key of such
// a store lists what its fields hold or point to.
func Of(store thread.Store) Key {
	value := reflect.ValueOf(store)
	if store == nil || value.Kind() == reflect.Pointer || value.Comparable() {
		return store
	}
	return string(appendIdentity(nil, value))
}

func appendIdentity(b []byte, value reflect.Value) []byte {
	switch value.Kind() {
	case reflect.Struct:
		b = append(b, value.Type().String()...)
		for _, field := range value.Fields() {
			b = appendIdentity(b, field)
		}
		return b
	case reflect.Interface:
		return appendIdentity(b, value.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Func:
		return fmt.Appendf(b, " %s@%x", value.Type(), value.Pointer())
	}
	return fmt.Appendf(b, " %#v", value)
}
