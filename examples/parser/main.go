// Parser reads each JSON file that it is given, or a sample if there is none, into
// a tree on a stack, and prints the tree's outline.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
)

const sample = `{"name": "cave", "size": [16, 9], "dark": true, "boss": null}`

var kindNames = [...]string{Null: "null", False: "false", True: "true", Number: "number", String: "string", Array: "array", Object: "object"}

func outline(out io.Writer, node *Node, indent, label string) {
	fmt.Fprintf(out, "%s%s%s", indent, label, kindNames[node.Kind])
	if node.Kind == Number || node.Kind == String {
		fmt.Fprintf(out, " %q", node.Text.Get())
	}
	fmt.Fprintln(out)
	for child := node.First.Get(); child != nil; child = child.Next.Get() {
		if label = ""; node.Kind == Object {
			label = fmt.Sprintf("%q: ", child.Key.Get())
		}
		outline(out, child, indent+"  ", label)
	}
}

func run(out io.Writer, paths []string) error {
	parser, err := NewParser()
	if err != nil {
		return err
	}
	defer parser.Close()
	show := func(root *Node) { outline(out, root, "", "") }
	if len(paths) == 0 {
		return parser.Parse([]byte(sample), show)
	}
	for _, path := range paths {
		document, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := parser.Parse(document, show); err != nil {
			return fmt.Errorf("%q: %w", path, err)
		}
	}
	return nil
}

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
