#!/bin/sh
# The journal, the drop directories and the user are kept: the journal prevents jobs from running twice.
set -e
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
