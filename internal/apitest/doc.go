// Package apitest has the tests that use dima as a program would. It has no code of its own.
package apitest
