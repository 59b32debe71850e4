#!/bin/sh
# Counts the words of each length.
uniq -c | awk '{ print $2 "\t" $1 }'
