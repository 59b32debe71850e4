#!/bin/bash
# Usage: demo.sh SANDBOX_DIR, from the top of the checkout, as `make demo` does.
# Starts the daemon, submits examples/wordcount, and prints its receipt and output.
set -euo pipefail
sandbox=$1
work=$(mktemp -d)
drop=$work/drop
mkdir "$drop"

cat >"$work/config.toml" <<END
state_dir = "$work/state"

$(<"$sandbox/jobdrop.toml")

[[drop]]
dir = "$drop"
user = "etl"
END
bin/jobdrop run -c "$work/config.toml" &
daemon=$!
trap 'kill $daemon 2>/dev/null && wait $daemon; rm -rf "$work"' EXIT

echo "== Dropping examples/wordcount and Hadoop's examples.jar into $drop"
cp -r examples/wordcount "$drop/"
cp "$sandbox/examples.jar" "$drop/wordcount/"
touch "$drop/wordcount.ready"

until [[ -e $drop/wordcount.succeeded || -e $drop/wordcount.failed ]]; do
	if ! kill -0 $daemon 2>/dev/null || ((SECONDS > 300)); then
		echo "the job did not end; the cluster's logs are in $sandbox/logs" >&2
		exit 1
	fi
	sleep 0.2
done

echo "== wordcount.receipt.json"
cat "$drop/wordcount.receipt.json"
[[ -e $drop/wordcount.succeeded ]]
echo "== The top words in wordcount.output.txt"
sort -t $'\t' -k2,2nr -k1,1 "$drop/wordcount.output.txt" | sed -n 1,10p
