module github.com/dima/dima/examples/engine

go 1.25.0

require (
	github.com/dima/dima v0.0.0
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
)

replace github.com/dima/dima => ../..
