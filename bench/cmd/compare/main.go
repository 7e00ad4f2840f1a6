// Command compare measures dima against its peers, and writes the tables of
// docs/performance.md and the chart docs/performance.svg. Run it in bench/, on Linux.
//
// suite.go lists the rows and targets.go what they must reach.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
)

const docsDirectory = rootDirectory + "/docs"

func main() {
	quick := flag.Bool("quick", false, "one short round with at most 100,000 values, written under build/bench")
	pattern := flag.String("run", "", "measure and print only the rows that match this `regexp`, such as c-pool/fill")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; to choose rows, use -run", flag.Arg(0))
	}
	if err := compare(*quick, *pattern); err != nil {
		log.Fatal(err)
	}
}

func compare(quick bool, pattern string) error {
	page, err := os.ReadFile(filepath.Join(docsDirectory, "performance.md"))
	if err != nil {
		return fmt.Errorf("run this in bench/: %w", err)
	}
	selection, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	tables := selectRows(planner{quick}.suite(), selection)
	if len(tables) == 0 {
		return fmt.Errorf("no row matches %q", pattern)
	}
	if err := buildAll(tables); err != nil {
		return err
	}
	all, err := measure(tables)
	if err != nil {
		return err
	}
	results, err := summarize(tables, all)
	if err != nil {
		return err
	}
	if pattern != "" {
		fmt.Printf("%s\n### Targets, over these rows alone\n\n%s", resultTables(tables, results), targetTable(targets, results))
		return nil
	}
	fmt.Print(targetTable(targets, results))
	return writeReport(string(page), quick, tables, results)
}

func writeReport(page string, quick bool, tables []table, results []result) (err error) {
	directory, warning := docsDirectory, ""
	if quick {
		directory, warning = outputDirectory, "A quick run: one short round, and counts cut to 100,000. "
	}
	if page, err = fillPage(page, warning+machine(), tables, results); err != nil {
		return err
	}
	svg := chart(panels, results, warning+"Medians; lines span the rounds. "+hardware())
	log.Printf("writing performance.md and performance.svg in %s", directory)
	return errors.Join(
		os.WriteFile(filepath.Join(directory, "performance.md"), []byte(page), 0o644),
		os.WriteFile(filepath.Join(directory, "performance.svg"), []byte(svg), 0o644))
}
