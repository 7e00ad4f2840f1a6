// Command compare measures dima against its peers, and writes the tables of
// docs/performance.md, the chart docs/performance.svg and the targets in README.md.
// Run it in bench/, on Linux.
//
// suite.go lists the rows and targets.go what they must reach.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
)

const (
	resultsFile = rootDirectory + "/docs/performance.md"
	chartFile   = rootDirectory + "/docs/performance.svg"
	targetsFile = "README.md"
)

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
	if _, err := os.Stat(resultsFile); err != nil {
		return fmt.Errorf("run this in bench/: %w", err)
	}
	selection, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	tables := selectRows(planner{quick, hasMimalloc3()}.suite(), selection)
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
	return writeReport(quick, tables, results)
}

// writeReport puts a quick run's pages in the output directory, and a full one's in their places.
func writeReport(quick bool, tables []table, results []result) error {
	warning := ""
	if quick {
		warning = "A quick run: one short round, and counts cut to 100,000. "
	}
	files := map[string]string{chartFile: chart(panels, results, warning+"Medians; lines span the rounds. "+hardware())}
	for name, sections := range pageSections(warning+machine(), tables, results) {
		page, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if files[name], err = fillPage(string(page), sections); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for name, contents := range files {
		if quick {
			name = filepath.Join(outputDirectory, filepath.Base(name))
		}
		log.Printf("writing %s", name)
		if err := os.WriteFile(name, []byte(contents), 0o644); err != nil {
			return err
		}
	}
	return nil
}
