#!/bin/sh
# Usage: expect_reports.sh REPORT COMMAND...
# COMMAND runs wrong.c under a tool, which must report each mistake and nothing else.
set -eu
report=$1
shift
mistakes=$("$@")
passed=0
failed=0
for mistake in $mistakes; do
    if output=$("$@" "$mistake" avoid 2>&1) && ! output=$("$@" "$mistake" 2>&1) &&
        printf '%s\n' "$output" | grep -qF "$report"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        printf 'FAIL %s %s\n%s\n' "$*" "$mistake" "$output"
    fi
done
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ] && [ "$passed" -gt 0 ]
